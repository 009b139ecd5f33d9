/* A fake host for testing a plugin from C or C++, without rehome. This header is its reference.
 *
 *   rehome_kit* kit = rehome_kit_new(rehome_kit_load("./my-pager.so"));
 *   REHOME_CHECK(rehome_kit_start(kit, "{\"path\": \"/tmp/pages\"}") == REHOME_OK);
 *   REHOME_CHECK(rehome_kit_call(kit, "page", REHOME_KIT_PAGE) == REHOME_OK);
 *   rehome_kit_free(kit);
 *
 * Values go in and come out as JSON. A mistake in a test, such as JSON that does not parse or a hook that
 * the plugin lacks, prints a message and exits with status 1. Use a kit from one thread at a time; the
 * plugin may call the host from any thread. The kit does not check values against schemas, or apply
 * their defaults. Unlike the ABI, it may change between releases.
 */
#ifndef REHOME_KIT_H
#define REHOME_KIT_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C99. */
#include "rehome/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Arguments for the hook `page`. */
#define REHOME_KIT_PAGE                                                               \
  "{\"level\":\"incident\",\"subject\":\"shop.example.com: the move is stuck\","      \
  "\"body\":\"the move is stuck.\\n\\nrehome move status shop.example.com\","         \
  "\"host\":\"shop.example.com\",\"move\":\"\",\"box\":\"box-1\",\"rule\":\"stuck\"," \
  "\"time\":\"2026-01-01T00:00:00Z\",\"key\":\"shop.example.com//stuck\",\"firing\":true}"

/* A move as the route.* hooks get it, and the item.* hooks under `moment`. */
#define REHOME_KIT_MOMENT                                                                \
  "{\"host\":\"shop.example.com\",\"app\":\"shop\",\"move\":\"mv_1\",\"mode\":\"live\"," \
  "\"box\":\"box-1\",\"source\":\"box-0\",\"target\":\"box-1\",\"dir\":\".\",\"port\":8080}"

/* An instance, as the runtime.* hooks and the roles get it under `instance`. */
#define REHOME_KIT_INSTANCE                                                                \
  "{\"host\":\"shop.example.com\",\"port\":8080,\"dir\":\".\",\"app\":{\"name\":\"shop\"," \
  "\"command\":[\"./shop\"],\"ports\":{},\"health\":{},\"selection\":{},\"integrity\":\"quick\"}}"

/* Arguments for the roles source, sealer, landing and rollback. */
#define REHOME_KIT_ROLE_REQUEST                                                           \
  "{\"record\":{\"host\":\"shop.example.com\",\"app\":\"shop\",\"incarnation\":\"in_1\"," \
  "\"region\":\"home\",\"holder\":\"box-1\",\"wish\":\"running\"},\"disk\":\"dk_1\","     \
  "\"instance\":" REHOME_KIT_INSTANCE "}"

/* Exits with status 1 unless the condition is true. Unlike assert, it also works under NDEBUG. */
#define REHOME_CHECK(condition) rehome_kit_check((condition) ? 1 : 0, #condition, __FILE__, __LINE__)
void rehome_kit_check(int holds, const char* condition, const char* file, int line);
/* Exits with status 1, and shows both strings, unless `text` contains `part`. */
#define REHOME_CHECK_CONTAINS(text, part) rehome_kit_check_contains(text, part, __FILE__, __LINE__)
void rehome_kit_check_contains(const char* text, const char* part, const char* file, int line);

typedef struct rehome_kit rehome_kit;

/* What the plugin did in the latest start or call. No member is NULL. */
typedef struct rehome_kit_seen {
  const char* result; /* As JSON with no spaces. */
  rehome_code code;   /* These three are what the plugin gave to `explain`. */
  const char* reason;
  const char* cause;
  const char* log;      /* A line for each message: "warning: TEXT". */
  const char* requests; /* A line for each `invoke` or `next`: "HOOK JSON". */
  const char* output;   /* The bytes that it wrote, and a zero byte. */
  size_t output_length;
} rehome_kit_seen;

/* Loads a shared object, and returns its description. For a plugin that is linked into the test, call
 * rehome_plugin_entry() instead. */
const rehome_plugin* rehome_kit_load(const char* library);

/* Makes a host for the plugin, without starting it. */
rehome_kit* rehome_kit_new(const rehome_plugin* plugin);
/* Stops the plugin if it has started, and frees the kit. */
void rehome_kit_free(rehome_kit* kit);

/* Starts the plugin on a box named box-1, whose data_dir is the working directory. */
rehome_outcome rehome_kit_start(rehome_kit* kit, const char* config_json);
/* Loads a shared object, makes a host for it and starts it. Exits with status 1 unless the start is ok. */
rehome_kit* rehome_kit_open(const char* library, const char* config_json);
/* Calls one of the plugin's hooks, or else its "*". Requires a start that returned REHOME_OK. */
rehome_outcome rehome_kit_call(rehome_kit* kit, const char* hook, const char* args_json);
/* Runs the plugin's background service on this thread, and tells it to end after that many milliseconds. */
rehome_outcome rehome_kit_serve(rehome_kit* kit, int64_t milliseconds);
/* The pointers in the result are valid until the next start or call. */
rehome_kit_seen rehome_kit_last(const rehome_kit* kit);

/* Sets what `time_left_ms` returns from now on. The default is 60000, and 0 simulates a cancelled call. */
void rehome_kit_set_time_left(rehome_kit* kit, int64_t milliseconds);
/* Sets the input stream of the next call. The bytes are copied. */
void rehome_kit_set_input(rehome_kit* kit, const char* bytes, size_t length);
/* Sets the answer that the plugin gets when it invokes `hook`, or calls `next` while it serves `hook`. It
 * replaces any earlier one. A hook that has no answer is off. */
void rehome_kit_answer(rehome_kit* kit, const char* hook, rehome_outcome outcome, rehome_code code,
                       const char* result_json);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
