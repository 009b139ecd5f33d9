#include "rehome/kit.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "value.h"

typedef struct answer {
  struct answer* earlier;
  kit_bytes hook;
  rehome_outcome outcome;
  rehome_code code;
  kit_bytes result;
} answer;

struct rehome_kit {
  rehome_call call; /* Must be first, since kit_of() casts a call to its kit. */
  const rehome_plugin* plugin;
  void* state;
  bool has_started;
  int64_t time_left_ms;
  int64_t service_ends_at; /* By monotonic_ms(), or 0 while no service runs. */
  answer* answers;
  kit_bytes input;
  size_t input_taken;
  kit_bytes output;
  kit_bytes result;

  pthread_mutex_t mutex; /* Guards the rest, which the plugin's threads write. */
  rehome_code code;
  kit_bytes reason;
  kit_bytes cause;
  kit_bytes log;
  kit_bytes requests;
};

static rehome_kit* kit_of(const rehome_call* call) { return (rehome_kit*)call; }

static void parse(rehome_value* value, const char* json) {
  if (kit_from_json(value, json, strlen(json)) != 0) kit_die("this is not JSON: %s", json);
}

static void explain(const rehome_call* call, rehome_code code, const char* reason, size_t reason_length,
                    const char* cause, size_t cause_length) {
  rehome_kit* kit = kit_of(call);
  pthread_mutex_lock(&kit->mutex);
  kit->code = code;
  kit_empty(&kit->reason);
  kit_put(&kit->reason, reason, reason_length);
  kit_empty(&kit->cause);
  kit_put(&kit->cause, cause, cause_length);
  pthread_mutex_unlock(&kit->mutex);
}

static void log_line(const rehome_call* call, rehome_level level, const char* message, size_t length) {
  static const char* const names[] = {"debug: ", "info: ", "warning: ", "error: "};
  if (level < REHOME_LOG_DEBUG || level > REHOME_LOG_ERROR) kit_die("there is no log level %d", level);
  rehome_kit* kit = kit_of(call);
  pthread_mutex_lock(&kit->mutex);
  kit_put_text(&kit->log, names[level]);
  kit_put(&kit->log, message, length);
  kit_put_text(&kit->log, "\n");
  pthread_mutex_unlock(&kit->mutex);
}

static int64_t monotonic_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int64_t time_left_ms(const rehome_call* call) {
  const rehome_kit* kit = kit_of(call);
  if (kit->service_ends_at == 0) return kit->time_left_ms;
  const int64_t left = kit->service_ends_at - monotonic_ms();
  return left > 0 ? left : 0;
}

static const answer* answer_to(const rehome_kit* kit, const char* hook) {
  const answer* found = kit->answers;
  while (found != NULL && strcmp(found->hook.data, hook) != 0) found = found->earlier;
  return found;
}

static int32_t is_wired(const rehome_call* call, const char* hook) {
  return answer_to(kit_of(call), hook) != NULL;
}

static rehome_outcome invoke(const rehome_call* call, rehome_request* request) {
  rehome_kit* kit = kit_of(call);
  if (!kit->has_started) kit_die("the plugin called invoke in start, where it is not available");
  if (request->size == 0 || request->hook == NULL) kit_die("the plugin's request lacks its size or its hook");
  pthread_mutex_lock(&kit->mutex);
  kit_put_text(&kit->requests, request->hook);
  kit_put_text(&kit->requests, " ");
  kit_put_json(&kit->requests, request->args);
  kit_put_text(&kit->requests, "\n");
  pthread_mutex_unlock(&kit->mutex);

  const answer* given = answer_to(kit, request->hook);
  if (request->result != NULL) {
    parse(request->result, given != NULL ? given->result.data : "{\"reason\":\"it is off\",\"cause\":\"\"}");
  }
  request->stubbed = 0;
  request->code = given != NULL ? given->code : REHOME_CODE_NOT_WIRED;
  return given != NULL ? given->outcome : REHOME_WAIT;
}

static rehome_outcome next(const rehome_call* call, rehome_request* request) {
  rehome_request passed = *request;
  passed.hook = call->hook;
  if (passed.args == NULL) passed.args = call->args;
  const rehome_outcome outcome = invoke(call, &passed);
  request->code = passed.code;
  request->stubbed = passed.stubbed;
  return outcome;
}

static const rehome_host host = {
    .size = sizeof host,
    .abi_major = REHOME_ABI_MAJOR,
    .abi_minor = REHOME_ABI_MINOR,
    .kind = kit_kind,
    .as_bool = kit_as_bool,
    .as_int = kit_as_int,
    .as_double = kit_as_double,
    .as_string = kit_as_string,
    .count = kit_count,
    .at = kit_at,
    .key_at = kit_key_at,
    .get = kit_get,
    .to_json = kit_to_json,
    .new_value = kit_new_value,
    .free_value = kit_free_value,
    .set_bool = kit_set_bool,
    .set_int = kit_set_int,
    .set_double = kit_set_double,
    .set_string = kit_set_string,
    .set_list = kit_set_list,
    .set_map = kit_set_map,
    .append = kit_append,
    .add = kit_add,
    .from_json = kit_from_json,
    .explain = explain,
    .log = log_line,
    .time_left_ms = time_left_ms,
    .is_wired = is_wired,
    .invoke = invoke,
    .next = next,
};

static int64_t read_input(void* self, char* buffer, size_t capacity) {
  rehome_kit* kit = self;
  const size_t left = kit->input.length - kit->input_taken;
  const size_t count = left < capacity ? left : capacity;
  memcpy(buffer, kit->input.data + kit->input_taken, count);
  kit->input_taken += count;
  return (int64_t)count;
}

static int32_t write_output(void* self, const char* bytes, size_t length) {
  kit_put(self, bytes, length);
  return 0;
}

static void forget_last(rehome_kit* kit) {
  kit->code = REHOME_CODE_OTHER;
  kit_empty(&kit->reason);
  kit_empty(&kit->cause);
  kit_empty(&kit->log);
  kit_empty(&kit->requests);
  kit_empty(&kit->output);
  kit_empty(&kit->result);
}

static void begin_call(rehome_kit* kit, const char* hook, const rehome_value* args) {
  forget_last(kit);
  kit->call = (rehome_call){
      .size = sizeof kit->call, .host = &host, .hook = hook, .args = args, .result = kit_new_value()};
}

static void end_call(rehome_kit* kit) {
  kit_put_json(&kit->result, kit->call.result);
  kit_free_value(kit->call.result);
  kit->call = (rehome_call){0};
}

void rehome_kit_check(int holds, const char* condition, const char* file, int line) {
  if (!holds) kit_die("%s:%d: this does not hold: %s", file, line, condition);
}

void rehome_kit_check_contains(const char* text, const char* part, const char* file, int line) {
  if (strstr(text, part) == NULL) kit_die("%s:%d: '%s' is not in '%s'", file, line, part, text);
}

const rehome_plugin* rehome_kit_load(const char* library) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (handle == NULL) kit_die("%s", dlerror());
  const rehome_plugin* (*entry)(void) = NULL;
  *(void**)&entry = dlsym(handle, "rehome_plugin_entry");
  if (entry == NULL) kit_die("%s does not export rehome_plugin_entry", library);
  return entry();
}

rehome_kit* rehome_kit_new(const rehome_plugin* plugin) {
  if (plugin == NULL || plugin->abi_major != REHOME_ABI_MAJOR || plugin->abi_minor > REHOME_ABI_MINOR) {
    kit_die("the plugin does not describe itself for ABI %d.%d", REHOME_ABI_MAJOR, REHOME_ABI_MINOR);
  }
  rehome_kit* kit = kit_resize(NULL, sizeof *kit);
  *kit = (rehome_kit){.plugin = plugin, .time_left_ms = 60000};
  pthread_mutex_init(&kit->mutex, NULL);
  return kit;
}

void rehome_kit_free(rehome_kit* kit) {
  if (kit->has_started && kit->plugin->stop != NULL) kit->plugin->stop(kit->state);
  while (kit->answers != NULL) {
    answer* last = kit->answers;
    kit->answers = last->earlier;
    kit_empty(&last->hook);
    kit_empty(&last->result);
    free(last);
  }
  forget_last(kit);
  kit_empty(&kit->input);
  pthread_mutex_destroy(&kit->mutex);
  free(kit);
}

rehome_outcome rehome_kit_start(rehome_kit* kit, const char* config_json) {
  if (kit->has_started) kit_die("the plugin has started already; make another kit");
  rehome_value* args = kit_new_value();
  parse(args,
        "{\"box\": {\"name\": \"box-1\", \"region\": \"home\", \"data_dir\": \".\","
        " \"key_file\": \"key.txt\", \"store\": \"file:///nonexistent\"}}");
  kit_set_string(kit_add(args, "name", strlen("name")), kit->plugin->name, strlen(kit->plugin->name));
  parse(kit_add(args, "config", strlen("config")), config_json);
  begin_call(kit, "start", args);
  const rehome_outcome outcome =
      kit->plugin->start != NULL ? kit->plugin->start(&kit->call, &kit->state) : REHOME_OK;
  end_call(kit);
  kit_free_value(args);
  kit->has_started = outcome == REHOME_OK;
  return outcome;
}

rehome_kit* rehome_kit_open(const char* library, const char* config_json) {
  rehome_kit* kit = rehome_kit_new(rehome_kit_load(library));
  if (rehome_kit_start(kit, config_json) != REHOME_OK)
    kit_die("%s does not start: %s", library, kit_text(&kit->reason));
  return kit;
}

static const rehome_hook* hook_named(const rehome_plugin* plugin, const char* name) {
  const rehome_hook* const* each = plugin->hooks;
  while (*each != NULL && strcmp((*each)->name, name) != 0) ++each;
  return *each;
}

rehome_outcome rehome_kit_call(rehome_kit* kit, const char* hook, const char* args_json) {
  if (!kit->has_started) kit_die("%s is called before a start that was ok", hook);
  const rehome_hook* provided = hook_named(kit->plugin, hook);
  if (provided == NULL) provided = hook_named(kit->plugin, "*");
  if (provided == NULL) kit_die("the plugin does not provide %s", hook);

  rehome_value* args = kit_new_value();
  parse(args, args_json);
  const rehome_reader input = {sizeof input, kit, read_input};
  const rehome_writer output = {sizeof output, &kit->output, write_output};
  begin_call(kit, hook, args);
  kit->call.input = kit->input.data != NULL ? &input : NULL;
  kit->call.output = &output;
  const rehome_outcome outcome = provided->handle(kit->state, &kit->call);
  end_call(kit);
  kit_empty(&kit->input);
  kit_free_value(args);
  return outcome;
}

rehome_outcome rehome_kit_serve(rehome_kit* kit, int64_t milliseconds) {
  if (!kit->has_started) kit_die("the service is run before a start that was ok");
  if (kit->plugin->size < offsetof(rehome_plugin, serve) + sizeof(void*) || kit->plugin->serve == NULL)
    kit_die("the plugin has no background service");
  begin_call(kit, "serve", NULL);
  kit->service_ends_at = monotonic_ms() + milliseconds;
  const rehome_outcome outcome = kit->plugin->serve(kit->state, &kit->call);
  kit->service_ends_at = 0;
  end_call(kit);
  return outcome;
}

rehome_kit_seen rehome_kit_last(const rehome_kit* kit) {
  return (rehome_kit_seen){.result = kit_text(&kit->result),
                           .code = kit->code,
                           .reason = kit_text(&kit->reason),
                           .cause = kit_text(&kit->cause),
                           .log = kit_text(&kit->log),
                           .requests = kit_text(&kit->requests),
                           .output = kit_text(&kit->output),
                           .output_length = kit->output.length};
}

void rehome_kit_set_time_left(rehome_kit* kit, int64_t milliseconds) { kit->time_left_ms = milliseconds; }

void rehome_kit_set_input(rehome_kit* kit, const char* bytes, size_t length) {
  kit_empty(&kit->input);
  kit_put(&kit->input, bytes, length);
  kit->input_taken = 0;
}

void rehome_kit_answer(rehome_kit* kit, const char* hook, rehome_outcome outcome, rehome_code code,
                       const char* result_json) {
  answer* latest = kit_resize(NULL, sizeof *latest);
  *latest = (answer){.earlier = kit->answers, .outcome = outcome, .code = code};
  kit_put_text(&latest->hook, hook);
  kit_put_text(&latest->result, result_json);
  kit->answers = latest;
}
