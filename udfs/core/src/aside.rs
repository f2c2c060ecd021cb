//! Drops what takes long to drop, such as a runtime that waits for its threads.

use std::sync::mpsc;
use std::thread;

/// Drops `value` on a thread of its own, or never if there can be none.
///
/// tokio's `shutdown_background` does not wait either, but it detaches threads as they end. glibc
/// then reads a stack that may just have been unmapped, and the process dies.
pub fn drop_aside<T: Send + 'static>(value: T) {
    let (sender, receiver) = mpsc::channel::<T>();
    // This thread is detached before it gets the value, and so before it can end.
    match thread::Builder::new().spawn(move || drop(receiver.recv())).map(drop) {
        Ok(()) => drop(sender.send(value)),
        Err(_) => std::mem::forget(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Slow(mpsc::Receiver<()>, mpsc::Sender<thread::ThreadId>);

    impl Drop for Slow {
        fn drop(&mut self) {
            self.0.recv().unwrap();
            self.1.send(thread::current().id()).unwrap();
        }
    }

    #[test]
    fn the_caller_goes_on_while_another_thread_drops_it() {
        let ((go, wait), (tell, told)) = (mpsc::channel(), mpsc::channel());
        drop_aside(Slow(wait, tell));
        go.send(()).unwrap();
        assert_ne!(told.recv().unwrap(), thread::current().id());
    }
}
