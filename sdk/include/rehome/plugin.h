/* The rehome plugin ABI. This header is its reference.
 *
 * A plugin is a shared object that exports one function, rehome_plugin_entry, and hides all else. It
 * provides hooks: named operations that take a structured value and optional byte streams, and give an
 * outcome and a structured result. `rehome hooks --json` lists every hook with its types and contract.
 *
 * Compatibility. A plugin built against any header of the same major version loads in every later
 * rehome. Each struct begins with its size and only grows at its end. A plugin states the minor version
 * that it needs, and an older host refuses it by name.
 *
 * Ownership. No allocation crosses the boundary. What you are passed is borrowed until your function
 * returns; what you hand to the host is copied before the host's function returns. No exception or
 * longjmp may leave a plugin. A library is never unloaded.
 *
 * Strings. A pointer with a length is any bytes, and need be neither UTF-8 nor terminated. A pointer
 * without one is a terminated UTF-8 name.
 */
#ifndef REHOME_PLUGIN_H
#define REHOME_PLUGIN_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C99. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define REHOME_ABI_MAJOR 1
#define REHOME_ABI_MINOR 1

typedef int32_t rehome_outcome;
enum {
  REHOME_OK = 0,
  REHOME_WAIT = 1,   /* Not done. A later try may succeed. */
  REHOME_FAIL = 2,   /* Not done. A later try will not succeed until something is mended. */
  REHOME_UNKNOWN = 3 /* It may or may not have taken effect. Read again before going on. */
};

/* Why a call was not ok. Treat a code that you do not know as REHOME_CODE_OTHER. */
typedef int32_t rehome_code;
enum {
  REHOME_CODE_OTHER = 0,
  REHOME_CODE_NOT_FOUND = 1,   /* The thing is known to be absent. */
  REHOME_CODE_CONFLICT = 2,    /* A condition did not hold, or somebody else has it. */
  REHOME_CODE_INVALID = 3,     /* The request makes no sense. */
  REHOME_CODE_CORRUPT = 4,     /* Stored bytes are not what they claim to be. */
  REHOME_CODE_UNAVAILABLE = 5, /* A disk, a service or a provider is out of reach. */
  REHOME_CODE_NOT_WIRED = 6,   /* The hook is off. */
  REHOME_CODE_CANCELLED = 7,   /* The call was cancelled, or its deadline passed. */
  REHOME_CODE_FORBIDDEN = 8    /* A rule bans it. */
};

typedef int32_t rehome_level;
enum { REHOME_LOG_DEBUG = 0, REHOME_LOG_INFO = 1, REHOME_LOG_WARNING = 2, REHOME_LOG_ERROR = 3 };

/* A structured value, as in JSON, except that strings are bytes. The host owns its memory. */
typedef struct rehome_value rehome_value;

typedef int32_t rehome_kind;
enum {
  REHOME_NULL = 0,
  REHOME_BOOL = 1,
  REHOME_INT = 2,
  REHOME_DOUBLE = 3,
  REHOME_STRING = 4,
  REHOME_LIST = 5,
  REHOME_MAP = 6
};

/* Byte streams. Use one from one thread at a time, and only until the call that carries it returns. */
typedef struct rehome_reader {
  uint32_t size;
  void* self;
  /* Fills up to `capacity` bytes. Returns how many, 0 at the end, or -1 on an error. */
  int64_t (*read)(void* self, char* buffer, size_t capacity);
} rehome_reader;

typedef struct rehome_writer {
  uint32_t size;
  void* self;
  /* Takes all `length` bytes. Returns 0, or -1 on an error. */
  int32_t (*write)(void* self, const char* bytes, size_t length);
} rehome_writer;

typedef struct rehome_host rehome_host;

/* One call into a plugin. Only the host makes these. It and all that it points to are valid, on any
 * thread, until the function that received it returns. */
typedef struct rehome_call {
  uint32_t size;
  const rehome_host* host; /* The same for the life of the process. */
  const char* hook;
  const rehome_value* args;
  /* Null at first. Fill it before returning REHOME_OK. With another outcome, only `retry_after` is read of
   * it: milliseconds for which a pager asks not to be called again. */
  rehome_value* result;
  const rehome_reader* input;  /* NULL when the caller sent no bytes. */
  const rehome_writer* output; /* NULL when the caller wants none. */
} rehome_call;

/* A plugin's call to another hook. Zero it, and set what you need. */
typedef struct rehome_request {
  uint32_t size;
  const char* hook;
  const rehome_value* args; /* NULL stands for null. */
  /* May be NULL. Receives the result or, when the outcome is not ok, a map of `reason` and `cause`. */
  rehome_value* result;
  const rehome_reader* input;
  const rehome_writer* output;
  int64_t timeout_ms; /* Shortens the deadline that the request inherits. 0 leaves it. */
  rehome_code code;   /* Set by the host when the outcome is not ok. */
  int32_t stubbed;    /* Set by the host: 1 when the answer rests on a stub. Never show that as ok. */
} rehome_request;

/* What the host offers. Each function may be called from any thread. Many threads may read one value;
 * a thread that changes a value must have the whole tree to itself. */
struct rehome_host {
  uint32_t size;
  uint16_t abi_major;
  uint16_t abi_minor;

  /* Reading values. Each accepts NULL or a value of another kind, and then gives REHOME_NULL, 0, "" or
   * NULL, so lookups can be chained. A returned pointer is valid until the value changes or ends. */
  rehome_kind (*kind)(const rehome_value* value);
  int32_t (*as_bool)(const rehome_value* value);
  int64_t (*as_int)(const rehome_value* value);
  double (*as_double)(const rehome_value* value); /* Also converts an integer. */
  /* The bytes are followed by a zero byte that `*length` does not count. `length` may be NULL. */
  const char* (*as_string)(const rehome_value* value, size_t* length);
  size_t (*count)(const rehome_value* list_or_map);
  const rehome_value* (*at)(const rehome_value* list_or_map, size_t index);
  const char* (*key_at)(const rehome_value* map, size_t index, size_t* length);
  const rehome_value* (*get)(const rehome_value* map, const char* key);
  /* Writes JSON, in which a string that is not UTF-8 reads {"$bytes": "HEX"}. Returns 0, or -1. */
  int32_t (*to_json)(const rehome_value* value, const rehome_writer* out);

  /* Making values. `new_value` gives a null that you end with `free_value`. A child from `append` or
   * `add` belongs to its parent, and its pointer is valid until the next change to that parent. */
  rehome_value* (*new_value)(void);
  void (*free_value)(rehome_value* value);
  void (*set_bool)(rehome_value* value, int32_t truth);
  void (*set_int)(rehome_value* value, int64_t number);
  void (*set_double)(rehome_value* value, double number);
  void (*set_string)(rehome_value* value, const char* bytes, size_t length);
  void (*set_list)(rehome_value* value);
  void (*set_map)(rehome_value* value);
  /* These first turn a value of another kind into an empty list or map. Add each key once. */
  rehome_value* (*append)(rehome_value* list);
  rehome_value* (*add)(rehome_value* map, const char* key, size_t length);
  int32_t (*from_json)(rehome_value* value, const char* json, size_t length); /* Returns 0, or -1. */

  /* Says why the call is about to return something other than ok. `reason` may be stored and shown to
   * anyone: make it a short fixed sentence with names, never a secret or another program's error text.
   * That text belongs in `cause`, which stays on this box. */
  void (*explain)(const rehome_call* call, rehome_code code, const char* reason, size_t reason_length,
                  const char* cause, size_t cause_length);
  void (*log)(const rehome_call* call, rehome_level level, const char* message, size_t length);
  /* Milliseconds until the deadline; 0 once it has passed or the call is cancelled. Look at it between
   * steps of long work, and return REHOME_WAIT with REHOME_CODE_CANCELLED at 0. */
  int64_t (*time_left_ms)(const rehome_call* call);
  /* 1 when the hook has a provider, even one that failed to start. Always 0 in a helper process. */
  int32_t (*is_wired)(const rehome_call* call, const char* hook);
  /* Calls another hook, and returns when it does. Not available in `start`, or in a helper process. */
  rehome_outcome (*invoke)(const rehome_call* call, rehome_request* request);

  /* Since 1.1. Passes the call on to the next provider of its hook: the one that this plugin is wired
   * `around`, or the bundled one that it replaces. It is like `invoke`, except that `request->hook` is not
   * read, and that NULL for `args`, `input` or `output` stands for the call's own. `request->result` may be
   * `call->result`. A handler that returns the outcome of `next` need not `explain` it. */
  rehome_outcome (*next)(const rehome_call* call, rehome_request* request);
};

typedef struct rehome_hook {
  uint32_t size;
  /* Since 1.1, "*" stands for any hook that the plugin is wired `before`, `after` or `around`. */
  const char* name;
  /* `state` is what `start` stored. Runs on any thread, after `start` and before `stop`. Calls to one
   * started plugin never overlap unless it is REHOME_REENTRANT, but one that it invokes may come back to it.
   */
  rehome_outcome (*handle)(void* state, const rehome_call* call);
  /* The hooks that it calls, as NULL-terminated lists or NULL: those that it cannot work without, and
   * those that it can. A role is armed only when all that it needs is wired. */
  const char* const* needs;
  const char* const* can_use;
} rehome_hook;

enum {
  REHOME_REENTRANT = 1, /* Calls may overlap. Providers of roles, of the store and of "*" must declare it. */
  REHOME_WRAPS = 2      /* Since 1.1. Its handlers call `next`, so it never runs in a helper process. */
};

/* A plugin's description of itself. It and all that it points to last as long as the process. */
typedef struct rehome_plugin {
  uint32_t size;
  uint16_t abi_major; /* REHOME_ABI_MAJOR */
  uint16_t abi_minor; /* The least that the plugin needs of the host; usually REHOME_ABI_MINOR. */
  const char* name;
  const char* version;
  const char* config_schema; /* A JSON Schema for its `config`, or NULL. */
  uint32_t flags;
  const rehome_hook* const* hooks; /* NULL-terminated. */
  /* Optional. Called before any hook, once for each entry under `plugins:` that names this library,
   * in every rehome process that uses the entry. The call's args hold `name`, `config`, and `box` with
   * `name`, `region`, `data_dir`, `key_file` and `store`. After any outcome but ok, the entry's hooks
   * refuse every call and `stop` is not called. */
  rehome_outcome (*start)(const rehome_call* call, void** state);
  /* Optional. Called once for each start that was ok, when no call is running. End your threads here. */
  void (*stop)(void* state);
  /* Since 1.1, and optional. A background service: the agent calls it on a thread of its own, after `start`
   * and beside any other call. It may `invoke` hooks at any time, and must return soon after `time_left_ms`
   * has become 0. If it returns earlier with any outcome but ok, it is called again after a pause. An entry's
   * old service has returned before its new one is called, so this is the place to bind a port. Commands
   * never call it. */
  rehome_outcome (*serve)(void* state, const rehome_call* call);
} rehome_plugin;

/* The one exported symbol. It may be called more than once, from any thread, and does no other work. */
__attribute__((visibility("default"))) const rehome_plugin* rehome_plugin_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
