//! A pager in Rust. It appends a line for each page to the file at `path`, or else to the agent's log.
//!
//! Build it with `rustc --edition 2021 --crate-type cdylib -O pager.rs -o my-pager.so`.

mod abi;

use std::ffi::OsStr;
use std::fs::OpenOptions;
use std::io::Write;
use std::mem::size_of;
use std::os::raw::c_void;
use std::os::unix::ffi::OsStrExt;
use std::panic::{catch_unwind, UnwindSafe};
use std::path::PathBuf;
use std::{ptr, slice};

macro_rules! terminated {
    ($text:literal) => {
        concat!($text, "\0").as_ptr().cast()
    };
}

/// A call in progress. The host keeps all that it points to valid until the handler returns.
struct Call(*const abi::Call);

impl Call {
    fn host(&self) -> &abi::Host {
        unsafe { &*(*self.0).host }
    }

    /// The string that the keys lead to in the arguments, or an empty one.
    fn bytes(&self, keys: &[&str]) -> &[u8] {
        let mut length = 0;
        unsafe {
            let value = keys
                .iter()
                .fold((*self.0).args, |map, key| (self.host().get)(map, format!("{key}\0").as_ptr().cast()));
            let bytes = (self.host().as_string)(value, &mut length);
            slice::from_raw_parts(bytes, length)
        }
    }

    fn is_cancelled(&self) -> bool {
        unsafe { (self.host().time_left_ms)(self.0) == 0 }
    }

    fn warn(&self, message: &[u8]) {
        unsafe { (self.host().log)(self.0, abi::LOG_WARNING, message.as_ptr(), message.len()) }
    }

    fn refuse(&self, outcome: abi::Outcome, code: abi::Code, why: &str, cause: &str) -> abi::Outcome {
        unsafe { (self.host().explain)(self.0, code, why.as_ptr(), why.len(), cause.as_ptr(), cause.len()) };
        outcome
    }

    /// A panic may not leave a plugin.
    fn guard(&self, work: impl FnOnce() -> abi::Outcome + UnwindSafe) -> abi::Outcome {
        catch_unwind(work).unwrap_or_else(|_| self.refuse(abi::UNKNOWN, abi::CODE_OTHER, "it panicked", ""))
    }
}

struct Pager {
    path: PathBuf,
}

impl Pager {
    fn page(&self, call: &Call) -> abi::Outcome {
        if call.is_cancelled() {
            return call.refuse(abi::WAIT, abi::CODE_CANCELLED, "the time is up", "");
        }
        let subject = call.bytes(&["subject"]);
        if self.path.as_os_str().is_empty() {
            call.warn(subject);
            return abi::OK;
        }
        let line = [call.bytes(&["level"]), b": ", subject, b"\n"].concat();
        let file = OpenOptions::new().append(true).create(true).open(&self.path);
        match file.and_then(|mut file| file.write_all(&line)) {
            Ok(()) => abi::OK,
            Err(error) => call.refuse(
                abi::WAIT,
                abi::CODE_UNAVAILABLE,
                "the page cannot be written",
                &error.to_string(),
            ),
        }
    }
}

unsafe extern "C" fn start(call: *const abi::Call, state: *mut *mut c_void) -> abi::Outcome {
    let call = Call(call);
    call.guard(|| {
        let path = OsStr::from_bytes(call.bytes(&["config", "path"])).into();
        *state = Box::into_raw(Box::new(Pager { path })).cast();
        abi::OK
    })
}

unsafe extern "C" fn page(state: *mut c_void, call: *const abi::Call) -> abi::Outcome {
    let call = Call(call);
    call.guard(|| (*state.cast::<Pager>()).page(&call))
}

unsafe extern "C" fn stop(state: *mut c_void) {
    drop(Box::from_raw(state.cast::<Pager>()));
}

static PAGE: abi::Hook = abi::Hook {
    size: size_of::<abi::Hook>() as u32,
    name: terminated!("page"),
    handle: page,
    needs: ptr::null(),
    can_use: ptr::null(),
};

static HOOKS: [Option<&abi::Hook>; 2] = [Some(&PAGE), None];

static PLUGIN: abi::Plugin = abi::Plugin {
    size: size_of::<abi::Plugin>() as u32,
    abi_major: 1,
    abi_minor: 0,
    name: terminated!("my-pager"),
    version: terminated!("0.1.0"),
    config_schema: terminated!(
        r#"{"type": "object", "additionalProperties": false, "properties": {"path": {"type": "string"}}}"#
    ),
    flags: 0,
    hooks: HOOKS.as_ptr(),
    start,
    stop,
};

#[no_mangle]
pub extern "C" fn rehome_plugin_entry() -> *const abi::Plugin {
    &PLUGIN
}
