/* The fake host's implementation of rehome_value, for the kit's own use. A function that is named after a
 * member of rehome_host has the contract that plugin.h gives that member. */
#pragma once

#include "bytes.h"
#include "rehome/plugin.h"

/* A zeroed struct is a null. As in the real host, children are reallocated when their parent grows, so a
 * sanitizer catches a plugin that keeps a pointer to one for too long. */
struct rehome_value {
  rehome_kind kind;
  int64_t integer; /* Also holds a boolean. */
  double real;
  kit_bytes string;
  size_t count;
  rehome_value* items;
  kit_bytes* keys;
};

rehome_kind kit_kind(const rehome_value* value);
int32_t kit_as_bool(const rehome_value* value);
int64_t kit_as_int(const rehome_value* value);
double kit_as_double(const rehome_value* value);
const char* kit_as_string(const rehome_value* value, size_t* length);
size_t kit_count(const rehome_value* value);
const rehome_value* kit_at(const rehome_value* value, size_t index);
const char* kit_key_at(const rehome_value* map, size_t index, size_t* length);
const rehome_value* kit_get(const rehome_value* map, const char* key);

rehome_value* kit_new_value(void);
void kit_free_value(rehome_value* value);
/* Frees what the value holds, and leaves an empty one of that kind. */
void kit_reset(rehome_value* value, rehome_kind kind);
void kit_set_bool(rehome_value* value, int32_t truth);
void kit_set_int(rehome_value* value, int64_t number);
void kit_set_double(rehome_value* value, double number);
void kit_set_string(rehome_value* value, const char* bytes, size_t length);
void kit_set_list(rehome_value* value);
void kit_set_map(rehome_value* value);
rehome_value* kit_append(rehome_value* list);
rehome_value* kit_add(rehome_value* map, const char* key, size_t length);

/* Appends the value to `out` as compact JSON. */
void kit_put_json(kit_bytes* out, const rehome_value* value);
int32_t kit_to_json(const rehome_value* value, const rehome_writer* out);
int32_t kit_from_json(rehome_value* value, const char* json, size_t length);
