//! `claimcheck hook`: checks a coding assistant's work each time that it is about to stop.
//!
//! The assistant runs this once for each [`event`], so all that must last is kept in a [`conversation`]
//! on disk. The first event leaves a [`note`] of the working [`tree`]. At each stop, `pr` judges what has
//! changed since, the [`rules`] decide what follows from its [`problem`]s, and [`message`] puts that in words.
//! [`assistant`] has what differs between assistants, and [`settings`] installs the hook.

mod assistant;
mod conversation;
mod event;
mod message;
mod note;
mod problem;
mod rules;
pub mod settings;
mod tree;

use std::cell::LazyCell;
use std::time::Duration;

pub use assistant::{Answer, Assistant};
pub use event::Event;

use crate::common::error::Result;
use crate::common::monitor::Monitor;
use crate::pr::{self, Author, Baseline, Suggest};
use crate::project::workspace::Options;
use crate::shape;
use conversation::{Conversation, LastCheck};
use event::Moment;
use rules::{Decision, Findings};
use tree::Tree;

/// `pr` judges the changed tests whatever its budget. This much longer, the hook stops waiting for that.
const OVERTIME: Duration = Duration::from_secs(90);

pub struct Hook {
    pub assistant: Assistant,
    pub budget: Duration,
    pub options: Options,
}

impl Hook {
    /// A workspace may hold several repositories. The first that sends the assistant back decides.
    pub fn answer(&self, event: &Event, monitor: &Monitor) -> Answer {
        let mut answer = Answer::Nothing;
        for folder in event.folders() {
            let here = Tree::around(&folder).and_then(|tree| match tree {
                Some(tree) => self.answer_in(&tree, event, monitor),
                None => Ok(Answer::Nothing),
            });
            match here.unwrap_or_else(|error| Answer::could_not_check(&error)) {
                Answer::Nothing => {}
                told @ Answer::TellUser(_) => answer = told,
                sent_back @ Answer::SendBack(_) => return sent_back,
            }
        }
        answer
    }

    fn answer_in(&self, tree: &Tree, event: &Event, monitor: &Monitor) -> Result<Answer> {
        let is_python = tree.is_python();
        // The assistant may be about to write the repository's first Python, so its start is noted anyway.
        if !is_python && !matches!(event.moment, Moment::Start) {
            return Ok(Answer::Nothing);
        }
        let follow = || {
            let mut conversation =
                Conversation::open(self.assistant, &event.conversation, &tree.listing.top)?;
            let answer = match &event.moment {
                Moment::Start => conversation.begin(tree).map(|()| Answer::Nothing),
                Moment::Reply(text) => {
                    conversation.state.last_reply = Some(text.clone());
                    Ok(Answer::Nothing)
                }
                Moment::Stop(said) => {
                    let earlier = conversation.state.last_reply.take();
                    let said = said.as_deref().or(earlier.as_deref()).unwrap_or_default();
                    self.at_stop(&mut conversation, tree, said, monitor)
                }
                Moment::Other => Ok(Answer::Nothing),
            };
            if answer.is_err() {
                conversation.state.history.let_stop();
            }
            // An assistant is sent back only once that is on record, or it could be sent back for ever.
            conversation.save()?;
            answer
        };
        match follow() {
            Err(_) if !is_python => Ok(Answer::Nothing),
            answer => answer,
        }
    }

    fn at_stop(
        &self,
        conversation: &mut Conversation,
        tree: &Tree,
        said: &str,
        monitor: &Monitor,
    ) -> Result<Answer> {
        let contents = tree.fingerprint(&mut conversation.state.digests);
        let conditions = tree.conditions(self.budget, &self.options);
        // Reading the message takes a good part of the time allowed when nothing is new.
        let has_claimed = LazyCell::new(|| shape::says_fixed_or_tested(said));
        let is_current = |it: &LastCheck| {
            let lacks_tests = || it.was_unclaimed && it.findings.belie_a_claim() && *has_claimed;
            it.contents == contents && it.conditions == conditions && !lacks_tests()
        };
        let last_check = conversation.state.last_check.take().filter(is_current);
        let note = conversation.state.note.as_ref();
        let (findings, was_unclaimed) = match last_check {
            Some(check) => (check.findings, check.was_unclaimed),
            None if note.is_some_and(|note| note.contents == contents) => Default::default(),
            None => {
                let suggest = match *has_claimed {
                    true => Suggest::Always,
                    false => Suggest::IfTestsChanged,
                };
                (
                    self.check(conversation, tree, suggest, monitor)?,
                    !*has_claimed,
                )
            }
        };
        let history = &mut conversation.state.history;
        let answer = match history.decide(&findings, || *has_claimed) {
            Decision::Silence => Answer::Nothing,
            Decision::SendBack(faults) => {
                Answer::SendBack(message::for_assistant(&faults, &findings.problems))
            }
            Decision::Tell { left } => {
                Answer::TellUser(message::for_user(left, &findings.problems))
            }
        };
        conversation.state.last_check = Some(LastCheck {
            contents,
            conditions,
            was_unclaimed,
            findings,
        });
        Ok(answer)
    }

    fn check(
        &self,
        conversation: &mut Conversation,
        tree: &Tree,
        suggest: Suggest,
        monitor: &Monitor,
    ) -> Result<Findings> {
        let (start, base) = match conversation.beginning(tree)? {
            Some((start, earlier)) => (start, Baseline::Earlier(earlier)),
            None => (tree.start.clone(), Baseline::Usual),
        };
        let request = pr::Request {
            start,
            base,
            author: Author::Assistant,
            budget: Some(self.budget),
            suggest,
            options: self.options.clone(),
        };
        let patience = self.budget.saturating_add(OVERTIME);
        let timed = cancelled_after(patience, monitor);
        match pr::check(&request, None, &timed) {
            Ok(checked) => Ok(Findings::of(&checked)),
            Err(_) if timed.cancel.is_cancelled() && !monitor.cancel.is_cancelled() => {
                Ok(Findings::out_of_time(patience))
            }
            Err(error) => Err(error),
        }
    }
}

fn cancelled_after(time: Duration, monitor: &Monitor) -> Monitor {
    let cancel = monitor.cancel.child_token();
    let timed = Monitor {
        cancel: cancel.clone(),
        ..monitor.clone()
    };
    tokio::spawn(async move {
        tokio::time::sleep(time).await;
        cancel.cancel();
    });
    timed
}
