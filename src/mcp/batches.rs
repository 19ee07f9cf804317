//! Gathers the replies to a batch on stdio, so that they go out as one array.
//!
//! rmcp knows nothing of batches. It gets their members one at a time, and answers in any order.

use std::collections::HashSet;

use rmcp::model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use serde::Serialize;

/// One line of output.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Outgoing {
    Single(Box<ServerJsonRpcMessage>),
    Batch(Vec<ServerJsonRpcMessage>),
}

#[derive(Default)]
pub struct Batch {
    pub unanswered: HashSet<RequestId>,
    pub replies: Vec<ServerJsonRpcMessage>,
}

/// The batches that still wait for a reply. Each method returns what can be sent now.
#[derive(Default)]
pub struct OpenBatches(Vec<Batch>);

impl OpenBatches {
    pub fn open(&mut self, batch: Batch) -> Option<Outgoing> {
        self.0.push(batch);
        self.close_if_answered(self.0.len() - 1)
    }

    /// Holds `message` back if it answers a member of a batch.
    pub fn route(&mut self, message: ServerJsonRpcMessage) -> Option<Outgoing> {
        let id = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let Some(index) = id.and_then(|id| self.stop_waiting_for(id)) else {
            return Some(Outgoing::Single(message.into()));
        };
        self.0[index].replies.push(message);
        self.close_if_answered(index)
    }

    /// A cancelled request gets no reply, so its batch must not wait for one.
    pub fn cancel(&mut self, id: &RequestId) -> Option<Outgoing> {
        let index = self.stop_waiting_for(id)?;
        self.close_if_answered(index)
    }

    /// Returns the index of the batch that was waiting for `id`.
    fn stop_waiting_for(&mut self, id: &RequestId) -> Option<usize> {
        self.0
            .iter_mut()
            .position(|batch| batch.unanswered.remove(id))
    }

    fn close_if_answered(&mut self, index: usize) -> Option<Outgoing> {
        if !self.0[index].unanswered.is_empty() {
            return None;
        }
        let Batch { replies, .. } = self.0.remove(index);
        // JSON-RPC answers a batch of notifications with nothing, and never with an empty array.
        (!replies.is_empty()).then_some(Outgoing::Batch(replies))
    }
}
