#include "value.h"

#include <stdlib.h>
#include <string.h>

static const char* lend(const kit_bytes* bytes, size_t* length) {
  if (length != NULL) *length = bytes != NULL ? bytes->length : 0;
  return bytes != NULL ? kit_text(bytes) : "";
}

rehome_kind kit_kind(const rehome_value* value) { return value != NULL ? value->kind : REHOME_NULL; }

int32_t kit_as_bool(const rehome_value* value) {
  return kit_kind(value) == REHOME_BOOL ? (int32_t)value->integer : 0;
}

int64_t kit_as_int(const rehome_value* value) { return kit_kind(value) == REHOME_INT ? value->integer : 0; }

double kit_as_double(const rehome_value* value) {
  return kit_kind(value) == REHOME_DOUBLE ? value->real : (double)kit_as_int(value);
}

const char* kit_as_string(const rehome_value* value, size_t* length) {
  return lend(value != NULL ? &value->string : NULL, length);
}

size_t kit_count(const rehome_value* value) { return value != NULL ? value->count : 0; }

const rehome_value* kit_at(const rehome_value* value, size_t index) {
  return index < kit_count(value) ? &value->items[index] : NULL;
}

const char* kit_key_at(const rehome_value* map, size_t index, size_t* length) {
  return lend(kit_kind(map) == REHOME_MAP && index < map->count ? &map->keys[index] : NULL, length);
}

const rehome_value* kit_get(const rehome_value* map, const char* key) {
  if (kit_kind(map) != REHOME_MAP) return NULL;
  for (size_t i = 0; i < map->count; ++i) {
    if (map->keys[i].length == strlen(key) && strcmp(map->keys[i].data, key) == 0) return &map->items[i];
  }
  return NULL;
}

rehome_value* kit_new_value(void) {
  rehome_value* value = kit_resize(NULL, sizeof *value);
  *value = (rehome_value){0};
  return value;
}

void kit_free_value(rehome_value* value) {
  if (value != NULL) kit_reset(value, REHOME_NULL);
  free(value);
}

void kit_reset(rehome_value* value, rehome_kind kind) {
  for (size_t i = 0; i < value->count; ++i) {
    kit_reset(&value->items[i], REHOME_NULL);
    if (value->keys != NULL) kit_empty(&value->keys[i]);
  }
  free(value->items);
  free(value->keys);
  kit_empty(&value->string);
  *value = (rehome_value){.kind = kind};
}

void kit_set_bool(rehome_value* value, int32_t truth) {
  kit_reset(value, REHOME_BOOL);
  value->integer = truth != 0;
}

void kit_set_int(rehome_value* value, int64_t number) {
  kit_reset(value, REHOME_INT);
  value->integer = number;
}

void kit_set_double(rehome_value* value, double number) {
  kit_reset(value, REHOME_DOUBLE);
  value->real = number;
}

void kit_set_string(rehome_value* value, const char* bytes, size_t length) {
  kit_bytes copy = {0}; /* Copy before the reset, since the bytes may be the value's own. */
  kit_put(&copy, bytes, length);
  kit_reset(value, REHOME_STRING);
  value->string = copy;
}

void kit_set_list(rehome_value* value) { kit_reset(value, REHOME_LIST); }

void kit_set_map(rehome_value* value) { kit_reset(value, REHOME_MAP); }

static rehome_value* grow(rehome_value* parent, rehome_kind kind) {
  if (parent->kind != kind) kit_reset(parent, kind);
  parent->items = kit_resize(parent->items, (parent->count + 1) * sizeof *parent->items);
  parent->items[parent->count] = (rehome_value){0};
  return &parent->items[parent->count++];
}

rehome_value* kit_append(rehome_value* list) { return grow(list, REHOME_LIST); }

rehome_value* kit_add(rehome_value* map, const char* key, size_t length) {
  kit_bytes copy = {0};
  kit_put(&copy, key, length);
  rehome_value* child = grow(map, REHOME_MAP);
  map->keys = kit_resize(map->keys, map->count * sizeof *map->keys);
  map->keys[map->count - 1] = copy;
  return child;
}
