/* Go cannot call a C function through a pointer, so each host function that pager.go uses has a wrapper. */
#ifndef ABI_H
#define ABI_H

#include "rehome/plugin.h"

const rehome_value* host_get(const rehome_call* call, const rehome_value* map, const char* key);
const char* host_as_string(const rehome_call* call, const rehome_value* value, size_t* length);
void host_explain(const rehome_call* call, rehome_code code, const char* reason, size_t reason_length,
                  const char* cause, size_t cause_length);
void host_log(const rehome_call* call, rehome_level level, const char* message, size_t length);
int64_t host_time_left_ms(const rehome_call* call);

#endif
