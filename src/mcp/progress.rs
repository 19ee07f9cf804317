//! Tells the client how far a long call has come.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::ProgressNotificationParam;
use tokio::sync::watch;

use super::tool::Call;
use crate::common::monitor::{Monitor, Progress};

/// The least time between two notifications.
const INTERVAL: Duration = Duration::from_millis(200);

/// Runs `check`, and sends its progress if the client has asked for that.
///
/// The protocol forbids progress after the result. So the notifications are sent from this future,
/// and each has gone out before it can return.
pub async fn follow<Check: Future>(
    call: &Call,
    check: impl FnOnce(Monitor) -> Check,
) -> Check::Output {
    let Some(token) = call.context.meta.get_progress_token() else {
        return check(Monitor::quiet()).await;
    };
    let (sender, mut updates) = watch::channel(String::new());
    let monitor = Monitor {
        progress: Arc::new(move |progress| drop(sender.send_replace(describe(progress)))),
        ..Monitor::quiet()
    };
    let mut check = pin!(check(monitor));
    // The number must rise with every notification, whereas each stage counts from zero.
    let mut sent = 0.0;
    loop {
        tokio::select! {
            biased;
            Ok(()) = updates.changed() => sent += 1.0,
            result = &mut check => return result,
        }
        let message = updates.borrow_and_update().clone();
        let notification =
            ProgressNotificationParam::new(token.clone(), sent).with_message(message);
        let _ = call.context.peer.notify_progress(notification).await;
        if let Ok(result) = tokio::time::timeout(INTERVAL, &mut check).await {
            return result;
        }
    }
}

fn describe(Progress { stage, done, total }: Progress) -> String {
    if total > 0 {
        format!("{stage}: {done} of {total}")
    } else {
        stage.to_owned()
    }
}
