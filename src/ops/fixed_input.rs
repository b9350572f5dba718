//! For stages whose input must be the same in every epoch: splits and caches.

use crate::engine::{Node, StageContext};

/// Makes the input the same wherever and whenever it is read.
pub(super) fn fix_input(stage: &mut StageContext) {
    (stage.epoch, stage.scope, stage.lane) = (0, 0, 0);
}

pub(super) fn warn_if_random(name: &str, input: &Node) {
    if input.random_stages > 0 {
        tracing::warn!(
            "`{name}` fixes its input at epoch 0, so the random stages before it draw the same in \
             every epoch: to draw afresh, put them after it"
        );
    }
}
