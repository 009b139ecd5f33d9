// What a library says of itself. Only a process that can be spared may call these.
#pragma once

#include "rehome/plugin.h"
#include "sdk/cpp/base/codec.h"
#include "sdk/internal/os/files.h"

namespace rehome::verify {

// Sorted, and without what linkers add by themselves. Code::not_found when the file has no table of sections
// to find them by.
Result<std::vector<std::string>> exported_symbols(std::string_view elf);

// The sizes of the structs in ABI 1.0, which no host or plugin goes below.
namespace least_size {
constexpr size_t plugin = offsetof(rehome_plugin, stop) + sizeof(void*);
constexpr size_t hook = offsetof(rehome_hook, can_use) + sizeof(void*);
constexpr size_t host = offsetof(rehome_host, invoke) + sizeof(void*);
constexpr size_t call = offsetof(rehome_call, output) + sizeof(void*);
constexpr size_t request = offsetof(rehome_request, stubbed) + sizeof(int32_t);
constexpr size_t reader = offsetof(rehome_reader, read) + sizeof(void*);
constexpr size_t writer = offsetof(rehome_writer, write) + sizeof(void*);
}  // namespace least_size

struct Inspection {
  std::string name;
  std::string version;
  std::optional<std::string> config_schema;
  bool reentrant = false;
  std::vector<std::string> hooks;  // Those that the catalogue has, in its order.
  // Each says what is wrong and what to mend.
  std::vector<std::string> problems;
  REHOME_FIELDS(name, version, config_schema, reentrant, hooks, problems)
};

// Fails unless the description's own fields can be read.
Result<const rehome_plugin*> load(const Path& library);
Inspection inspect(const Path& library);

// Those that it needs, and those that it can use.
std::vector<std::string> hooks_called_by(const rehome_hook& hook);

}  // namespace rehome::verify
