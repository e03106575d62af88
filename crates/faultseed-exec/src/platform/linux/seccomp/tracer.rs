//! Decodes the arguments of each notification, and dispatches it to the file or network guard.

use super::files::FileGuard;
use super::network::{NetworkGuard, SocketAddress, TracedSocket, to_abstract_endpoint};
use super::recorder::Recorder;
use super::resolve::{EntryState, ResolvedPath, resolve_path};
use super::syscalls::{FIRST_FOREIGN_NUMBER, NATIVE_ARCHITECTURE, OpenFlags, PathArguments, RemovalKind, Syscall};
use super::tracee::{ArgumentError, Response, Tracee};
use crate::sandbox::{PrivatePaths, SandboxPolicy};
use crate::trace::{Endpoint, ReadKind, RefusalTarget};
use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The kernel's limit on a chain of `#!` interpreters.
const MAX_INTERPRETER_DEPTH: usize = 5;

/// The policy and the trace of one run.
pub struct RunTracer {
    pub recorder: Recorder,
    pub files: FileGuard,
    network: NetworkGuard,
    has_landlock_rules: bool,
}

impl RunTracer {
    /// `writable_paths` is the resolved form of `policy.writable_paths`.
    pub fn new(
        policy: &SandboxPolicy,
        writable_paths: Vec<PathBuf>,
        private_paths: PrivatePaths,
        has_landlock_rules: bool,
    ) -> RunTracer {
        RunTracer {
            recorder: Recorder::new(policy.record_inputs),
            files: FileGuard::new(writable_paths, private_paths, policy.allow_create),
            network: NetworkGuard::new(policy),
            has_landlock_rules,
        }
    }

    /// `is_pending` returns whether the thread still waits for the response.
    pub fn handle_notification(
        &mut self,
        notification: &libc::seccomp_notif,
        is_pending: impl Fn() -> bool,
    ) -> Response {
        let libc::seccomp_data { nr: number, arch, args: arguments, .. } = notification.data;
        let syscall = match Syscall::from_number(number.into()) {
            // The kernel fails a negative number with `ENOSYS`.
            _ if number < 0 => return Response::Continue,
            Some(syscall) if Some(arch) == NATIVE_ARCHITECTURE && (number as u32) < FIRST_FOREIGN_NUMBER => syscall,
            _ => Syscall::Unobservable,
        };
        match self.dispatch_call(syscall, &Call { tracee: Tracee { thread_id: notification.pid }, arguments }) {
            Ok(response) => response,
            Err(ArgumentError::Unreadable) if is_pending() => {
                self.recorder.mark_incomplete();
                match syscall.to_operation(&arguments) {
                    Some(_) if matches!(syscall, Syscall::Unobservable) && self.has_landlock_rules => {
                        Response::Continue
                    }
                    Some(operation) => self.recorder.refuse_call(operation, RefusalTarget::Syscall(number)),
                    None => Response::Continue,
                }
            }
            Err(_) => Response::Continue,
        }
    }

    fn dispatch_call(&mut self, syscall: Syscall, call: &Call) -> Result<Response, ArgumentError> {
        let RunTracer { files, recorder, .. } = self;
        let arguments = &call.arguments;
        Ok(match syscall {
            Syscall::Open(path, flags) => {
                let (entry, flags) = call.decode_open(path, flags)?;
                files.handle_open(call.tracee, &entry, flags, recorder)
            }
            Syscall::ReadMetadata(path) => {
                files.record_read(&call.resolve_argument(path)?, ReadKind::Metadata, recorder);
                Response::Continue
            }
            Syscall::Execute(path) => self.handle_execute(call, call.resolve_argument(path)?)?,
            Syscall::Truncate(path) => files.handle_write(&call.resolve_argument(path)?, recorder),
            // `futimens` is `utimensat` with a null path.
            Syscall::SetAttributes(path @ PathArguments { descriptor: Some(descriptor), path: Some(index), .. })
                if arguments[index] == 0 && arguments[descriptor] as i32 != libc::AT_FDCWD =>
            {
                files.handle_set_attributes(&call.resolve_argument(PathArguments { path: None, ..path })?, recorder)
            }
            Syscall::SetAttributes(path) => files.handle_set_attributes(&call.resolve_argument(path)?, recorder),
            Syscall::Create(path) => files.handle_create(&call.resolve_argument(path)?, recorder),
            Syscall::Remove(path, kind) => {
                let is_directory_call = match kind {
                    RemovalKind::File => false,
                    RemovalKind::Directory => true,
                    RemovalKind::Flags(index) => arguments[index] as i32 & libc::AT_REMOVEDIR != 0,
                };
                files.handle_remove(&call.resolve_argument(path)?, is_directory_call, recorder)
            }
            Syscall::Rename { source, target, flags } => {
                let flags = flags.map_or(0, |index| arguments[index] as u32);
                files.handle_rename([&call.resolve_argument(source)?, &call.resolve_argument(target)?], flags, recorder)
            }
            Syscall::Link { source, target } => {
                files.handle_link([&call.resolve_argument(source)?, &call.resolve_argument(target)?], recorder)
            }
            Syscall::Bind => self.handle_bind(call)?,
            Syscall::Connect(index) => self.handle_connect(call, arguments[index], arguments[index + 1] as u32)?,
            Syscall::SendMessage => self.handle_messages(call, 1)?,
            Syscall::SendMessages => self.handle_messages(call, (arguments[2] as u32).min(libc::UIO_MAXIOV as u32))?,
            Syscall::Unobservable | Syscall::Mount => return Err(ArgumentError::Unreadable),
        })
    }

    /// The kernel opens the interpreter of a script with no notification, so it is found here.
    fn handle_execute(&mut self, call: &Call, mut program: ResolvedPath) -> Result<Response, ArgumentError> {
        // A search of `PATH` also tries absent files.
        if matches!(program.state, EntryState::Present(FileType::RegularFile) | EntryState::Anonymous) {
            self.recorder.record_program();
        }
        for _ in 0..=MAX_INTERPRETER_DEPTH {
            self.files.record_read(&program, ReadKind::Content, &mut self.recorder);
            let Some(interpreter) = read_interpreter(&program) else { break };
            program = call.resolve_bytes(libc::AT_FDCWD, &interpreter, true)?;
        }
        Ok(Response::Continue)
    }

    fn handle_bind(&mut self, call: &Call) -> Result<Response, ArgumentError> {
        let RunTracer { files, network, recorder, .. } = self;
        Ok(match SocketAddress::read(call.tracee, call.arguments[1], call.arguments[2] as u32)? {
            Some(SocketAddress::Ip(address)) => network.handle_ip_bind(call.to_socket(), address, recorder)?,
            Some(SocketAddress::Abstract(name)) => network.handle_abstract_bind(call.to_socket(), &name, recorder),
            Some(SocketAddress::Path(path)) => {
                match files.handle_create(&call.resolve_bytes(libc::AT_FDCWD, &path, false)?, recorder) {
                    Response::Fail(Errno::EXIST) => Response::Fail(Errno::ADDRINUSE),
                    response => response,
                }
            }
            None => Response::Continue,
        })
    }

    fn handle_connect(&mut self, call: &Call, address: u64, length: u32) -> Result<Response, ArgumentError> {
        let RunTracer { files, network, recorder, .. } = self;
        Ok(match SocketAddress::read(call.tracee, address, length)? {
            Some(SocketAddress::Ip(address)) => network.handle_ip_connect(call.to_socket(), address, recorder)?,
            Some(SocketAddress::Abstract(name)) => network.handle_local_connect(to_abstract_endpoint(&name), recorder),
            Some(SocketAddress::Path(path)) => {
                let entry = call.resolve_bytes(libc::AT_FDCWD, &path, true)?;
                files.record_read(&entry, ReadKind::Metadata, recorder);
                if entry.state != EntryState::Present(FileType::Socket) || files.is_owned(&entry.path) {
                    return Ok(Response::Continue);
                }
                let endpoint = Endpoint::Unix(recorder.convert_to_utf8(&entry.path));
                if !files.is_writable(&entry.path) {
                    return Ok(network.handle_local_connect(endpoint, recorder));
                }
                recorder.record_endpoint(endpoint);
                Response::Continue
            }
            None => Response::Continue,
        })
    }

    /// Checks the destinations of `sendmsg` or `sendmmsg`. Each header starts with the address and its length.
    fn handle_messages(&mut self, call: &Call, message_count: u32) -> Result<Response, ArgumentError> {
        for index in 0..u64::from(message_count) {
            let header_address = call.arguments[1].wrapping_add(index * size_of::<libc::mmsghdr>() as u64);
            let [address, length] = call.tracee.read_words(header_address)?;
            match self.handle_connect(call, address, length as u32)? {
                Response::Continue => {}
                response => return Ok(response),
            }
        }
        Ok(Response::Continue)
    }
}

/// One suspended syscall.
struct Call {
    tracee: Tracee,
    arguments: [u64; 6],
}

impl Call {
    fn to_socket(&self) -> TracedSocket {
        TracedSocket { tracee: self.tracee, descriptor: self.arguments[0] as i32 }
    }

    fn decode_open(&self, path: PathArguments, flags: OpenFlags) -> Result<(ResolvedPath, OFlags), ArgumentError> {
        let [flags, _mode, resolve_flags] = match flags {
            OpenFlags::Argument(index) => [self.arguments[index], 0, 0],
            OpenFlags::Creat => [(libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64, 0, 0],
            OpenFlags::Structure(index) => self.tracee.read_words(self.arguments[index])?,
        };
        let flags = OFlags::from_bits_retain(flags as u32);
        let follows_symlink = !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
        if resolve_flags & libc::RESOLVE_IN_ROOT == 0 {
            return Ok((self.resolve_argument(PathArguments { follows_symlink, ..path })?, flags));
        }
        let root = self.tracee.read_descriptor_target(self.arguments[0] as i32)?;
        let path = Path::new("/").join(OsStr::from_bytes(&self.tracee.read_path(self.arguments[1])?));
        Ok((resolve_path(self.tracee, &root, &path, follows_symlink), flags))
    }

    fn resolve_argument(&self, indices: PathArguments) -> Result<ResolvedPath, ArgumentError> {
        let descriptor = indices.descriptor.map_or(libc::AT_FDCWD, |index| self.arguments[index] as i32);
        let has_flag = |flag| indices.flags.is_some_and(|index| self.arguments[index] as i32 & flag != 0);
        let path = indices.path.map(|index| self.tracee.read_path(self.arguments[index])).transpose()?;
        match path.filter(|path| !path.is_empty() || !has_flag(libc::AT_EMPTY_PATH)) {
            None => Ok(ResolvedPath::from_descriptor_target(self.tracee.read_descriptor_target(descriptor)?)),
            Some(path) if path.is_empty() => Err(ArgumentError::Invalid),
            Some(path) => {
                let follows_symlink = indices.follows_symlink && !has_flag(libc::AT_SYMLINK_NOFOLLOW)
                    || has_flag(libc::AT_SYMLINK_FOLLOW);
                self.resolve_bytes(descriptor, &path, follows_symlink)
            }
        }
    }

    fn resolve_bytes(
        &self,
        descriptor: i32,
        path: &[u8],
        follows_symlink: bool,
    ) -> Result<ResolvedPath, ArgumentError> {
        // These suffixes make the last name a directory component. `Path` ignores them.
        let follows_symlink = follows_symlink || path.ends_with(b"/") || path.ends_with(b"/.");
        let (root, path) = (Path::new("/"), Path::new(OsStr::from_bytes(path)));
        if path.is_absolute() {
            return Ok(resolve_path(self.tracee, root, path, follows_symlink));
        }
        match self.tracee.read_descriptor_target(descriptor)? {
            base if base.is_absolute() => Ok(resolve_path(self.tracee, root, &base.join(path), follows_symlink)),
            _ => Err(ArgumentError::Invalid),
        }
    }
}

/// Returns the interpreter on the `#!` line of `program`.
fn read_interpreter(program: &ResolvedPath) -> Option<Vec<u8>> {
    if program.state != EntryState::Present(FileType::RegularFile) {
        return None;
    }
    let mut header = [0; 256];
    let length = std::fs::File::open(&program.path).ok()?.read(&mut header).ok()?;
    let line = header[..length].strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    line.split(u8::is_ascii_whitespace).find(|field| !field.is_empty()).map(Vec::from)
}
