//! As much of rehome/plugin.h as a pager needs. That header has the rules for each part.

use std::os::raw::{c_char, c_void};

pub type Outcome = i32;
pub const OK: Outcome = 0;
pub const WAIT: Outcome = 1;
pub const UNKNOWN: Outcome = 3;

pub type Code = i32;
pub const CODE_OTHER: Code = 0;
pub const CODE_UNAVAILABLE: Code = 5;
pub const CODE_CANCELLED: Code = 7;

pub const LOG_WARNING: i32 = 2;

#[repr(C)]
pub struct Value {
    _opaque: [u8; 0],
}

/// The host makes this struct and the next, so each may end at the last field that is used.
#[repr(C)]
pub struct Call {
    _size: u32,
    pub host: *const Host,
    _hook: *const c_char,
    pub args: *const Value,
}

#[repr(C)]
pub struct Host {
    _size: u32,
    _abi: [u16; 2],
    _kind_until_as_double: [*const c_void; 4],
    pub as_string: unsafe extern "C" fn(*const Value, *mut usize) -> *const u8,
    _count_until_key_at: [*const c_void; 3],
    pub get: unsafe extern "C" fn(*const Value, *const c_char) -> *const Value,
    _to_json_until_from_json: [*const c_void; 12],
    pub explain: unsafe extern "C" fn(*const Call, Code, *const u8, usize, *const u8, usize),
    pub log: unsafe extern "C" fn(*const Call, i32, *const u8, usize),
    pub time_left_ms: unsafe extern "C" fn(*const Call) -> i64,
}

#[repr(C)]
pub struct Hook {
    pub size: u32,
    pub name: *const c_char,
    pub handle: unsafe extern "C" fn(*mut c_void, *const Call) -> Outcome,
    pub needs: *const *const c_char,
    pub can_use: *const *const c_char,
}

#[repr(C)]
pub struct Plugin {
    pub size: u32,
    pub abi_major: u16,
    pub abi_minor: u16,
    pub name: *const c_char,
    pub version: *const c_char,
    pub config_schema: *const c_char,
    pub flags: u32,
    pub hooks: *const Option<&'static Hook>,
    pub start: unsafe extern "C" fn(*const Call, *mut *mut c_void) -> Outcome,
    pub stop: unsafe extern "C" fn(*mut c_void),
}

// Their pointers lead only to constants.
unsafe impl Sync for Hook {}
unsafe impl Sync for Plugin {}
