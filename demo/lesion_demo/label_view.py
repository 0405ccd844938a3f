"""The Label view's side panel: progress, the model, training and the queue."""

from lesion_demo import markup
from lesion_demo.labelling import MIN_TO_TRAIN, Labelling
from lesion_demo.protocol import QueueState, Rendering
from lesion_edge import CHECK_BELOW


def render(session: Labelling, state: QueueState) -> Rendering:
    queue, training = session.queue, session.training
    html = markup.render(
        "label_panel",
        session=session,
        state=state,
        waiting=queue.waiting(state.skipped),
        reviewed=list(queue.reviewed.values())[::-1],
        confidences=dict(queue.confidences),
        unranked=len(queue.unranked),
        is_training=bool(training and training.is_running),
        min_to_train=MIN_TO_TRAIN,
        check_below=CHECK_BELOW,
    )
    return Rendering(html)
