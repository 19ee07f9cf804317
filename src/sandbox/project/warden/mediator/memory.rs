//! A caller's memory, through `/proc/PID/mem`.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::rc::Rc;

use nix::errno::Errno;

/// It is opened on first use, and its clones share the open file.
#[derive(Clone, Default)]
pub struct Memory(Rc<RefCell<Option<File>>>);

impl Memory {
    /// The open file stays with the address space that its thread had then. Once the thread has run
    /// another program, no byte can be moved through it. So after a failure it is opened once more.
    pub fn access<T>(
        &self,
        open: impl FnOnce() -> nix::Result<File>,
        mut operation: impl FnMut(&File) -> io::Result<T>,
    ) -> nix::Result<T> {
        let mut file = self.0.borrow_mut();
        if let Some(Ok(result)) = file.as_ref().map(&mut operation) {
            return Ok(result);
        }
        operation(file.insert(open()?)).or(Err(Errno::EFAULT))
    }
}
