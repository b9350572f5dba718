use crate::{Checkpoint, Error, Result, checkpoint::Body};

impl Checkpoint {
    /// Joins the checkpoints that the ranks' [`Lanes`](crate::Lanes) took after the same step, in
    /// any order, into one from which any number of ranks can resume.
    ///
    /// # Errors
    /// If they are of different jobs, epochs or steps, or a lane is missing or there twice.
    pub fn merge(checkpoints: impl IntoIterator<Item = Self>) -> Result<Self> {
        let bodies: Vec<_> = checkpoints.into_iter().map(|checkpoint| checkpoint.0).collect();
        let refuse =
            |why: String| Err(Error::checkpoint(format!("cannot merge checkpoints: {why}")));
        let Some(&Body { epoch, position, lanes, .. }) = bodies.iter().max_by_key(|b| b.position)
        else {
            return refuse("none were given".into());
        };
        for body in &bodies {
            if body.lanes == 0 {
                return refuse(
                    "one was saved by a dataset, and only those of `Lanes` merge".into(),
                );
            }
            if body.lanes != lanes {
                return refuse(format!("one has {} lanes and another {lanes}", body.lanes));
            }
            // A rank whose lanes have all ended takes no more steps.
            let is_behind = body.position != position && !body.parts.iter().all(|part| part.ended);
            if body.epoch != epoch || is_behind {
                return refuse(format!(
                    "one is at step {} of epoch {} and another at step {position} of epoch {epoch}; \
                     save on every rank after the same step",
                    body.position, body.epoch
                ));
            }
        }
        let mut parts: Vec<_> = bodies.into_iter().flat_map(|body| body.parts).collect();
        parts.sort_by_key(|part| part.lane);
        if let Some(pair) = parts.windows(2).find(|pair| pair[0].lane == pair[1].lane) {
            return refuse(format!("lane {} is there twice; give one of each rank", pair[0].lane));
        }
        let whole = (0..).zip(&parts).take_while(|(lane, part)| part.lane == *lane).count() as u64;
        if whole < lanes {
            return refuse(format!("lane {whole} of {lanes} is missing; give one of each rank"));
        }
        Ok(Self(Body { epoch, position, lanes, parts }))
    }
}
