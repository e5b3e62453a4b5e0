//! Copies bytes between two sockets, in both directions, until both are closed.

use std::io;

cfg_select! {
    unix => {
        use std::fs::File;
        use std::os::fd::OwnedFd;
        use std::sync::Arc;

        use rustix::net::{Shutdown, shutdown, sockopt};

        pub(in crate::sandbox) fn spawn_relay(left: impl Into<OwnedFd>, right: impl Into<OwnedFd>) -> io::Result<()> {
            let [left, right] = [left.into(), right.into()].map(|socket| Arc::new(File::from(socket)));
            for (from, to) in [(left.clone(), right.clone()), (right, left)] {
                rustix::io::ioctl_fionbio(&from, false)?;
                // It fails for a Unix socket, which has no such delay.
                let _ = sockopt::set_tcp_nodelay(&from, true);
                rustix::io::ioctl_fionbio(&to, false)?;
                let relay = move || {
                    let direction = if copy_stream(&from, &to).is_ok() { Shutdown::Write } else { Shutdown::Both };
                    let _ = shutdown(&to, direction);
                };
                std::thread::Builder::new().name("relay".into()).spawn(relay)?;
            }
            Ok(())
        }

        /// The bytes stay in the kernel.
        #[cfg(target_os = "linux")]
        fn copy_stream(from: &File, to: &File) -> io::Result<()> {
            use rustix::io::retry_on_intr;
            use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, splice};
            const PIPE_BYTES: usize = 1 << 20;
            let (reader, writer) = io::pipe()?;
            let mut is_enlarged = false;
            loop {
                let mut pending = retry_on_intr(|| splice(from, None, &writer, None, PIPE_BYTES, SpliceFlags::MOVE))?;
                if pending == 0 {
                    return Ok(());
                }
                // A user's pipes share a quota, so only a busy one grows.
                if pending > PIPE_BYTES / 32 && !std::mem::replace(&mut is_enlarged, true) {
                    let _ = fcntl_setpipe_size(&writer, PIPE_BYTES);
                }
                while pending > 0 {
                    pending -= retry_on_intr(|| splice(&reader, None, to, None, pending, SpliceFlags::MOVE))?;
                }
            }
        }

        #[cfg(not(target_os = "linux"))]
        fn copy_stream(from: &File, mut to: &File) -> io::Result<()> {
            io::copy(&mut io::BufReader::with_capacity(1 << 16, from), &mut to).map(drop)
        }
    }
    _ => {
        pub(in crate::sandbox) fn spawn_relay<T>(_left: T, _right: T) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }
}
