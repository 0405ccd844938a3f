#!/usr/bin/env bash
# Install lesion-toolkit beside JetPack's own OpenCV, numpy and TensorRT, and build its engines.
# PYTHON and VENV choose the interpreter and the folder; --no-engines is for where no GPU is visible.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
python=${PYTHON:-python3}
venv=${VENV:-$checkout/.venv}

has() { "$python" -c "import $1" 2>/dev/null; }
apt_install() {
    as_root=$( ((EUID == 0)) || echo sudo)
    $as_root apt-get update
    $as_root apt-get install --yes "$@"
}

if [[ -f /etc/nv_tegra_release ]]; then
    missing=()
    has ensurepip || missing+=(python3-venv)
    has numpy || missing+=(python3-numpy)
    has cv2 || missing+=(python3-opencv)
    has tensorrt || missing+=(python3-libnvinfer)
    if ((${#missing[@]})); then
        apt_install "${missing[@]}"
    fi
    # JetPack 6 can lack this library. A container gets it from its host, once it sees the GPU.
    if [[ ${1:-} != --no-engines && $("$python" -c "import tensorrt" 2>&1) == *libnvdla_compiler* ]]; then
        apt_install nvidia-l4t-dla-compiler
        $as_root ldconfig
    fi
fi

"$python" -m venv --system-site-packages "$venv"
"$venv/bin/python" -m pip install --quiet --upgrade pip
"$venv/bin/python" "$checkout/edge/jetson/install.py" "$checkout"

if [[ ${1:-} != --no-engines ]]; then
    "$venv/bin/lesion-export" --trt
    "$venv/bin/lesion-bench" --check
fi
echo "Ready: $venv/bin/lesion-segment camera:0 --show"
