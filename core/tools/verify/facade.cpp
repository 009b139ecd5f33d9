#include "core/tools/verify/facade.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "core/tools/verify/description.h"

namespace rehome::verify {
namespace {

constexpr size_t future_growth = 64;
constexpr int filler = 0xA5;

// At the start of the page that holds a stand-in call.
struct Backstage {
  const rehome_call* real;
  Conduct* conduct;
};

size_t page_size() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

void* page_of(const void* address) {
  return const_cast<char*>(static_cast<const char*>(address)) -
         reinterpret_cast<uintptr_t>(address) % page_size();
}

template <class Struct>
Struct* copy_of(const Struct* real, size_t least, Vintage vintage) {
  if (real == nullptr) return nullptr;
  void* page = ::mmap(nullptr, 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED || ::mprotect(page, page_size(), PROT_READ | PROT_WRITE) != 0)
    throw std::bad_alloc();
  std::memset(page, filler, page_size());
  size_t size = vintage == Vintage::oldest ? least : sizeof(Struct);
  if (vintage == Vintage::future) size += future_growth;
  // Only the oldest meets the guard, so that a read past the end is told apart from any other crash.
  const size_t room = vintage == Vintage::oldest ? size : page_size() / 2;
  auto* copy = reinterpret_cast<Struct*>(static_cast<char*>(page) + page_size() - room);
  std::memcpy(copy, real, std::min(size, sizeof(Struct)));
  copy->size = static_cast<uint32_t>(size);
  return copy;
}

const Backstage& behind(const rehome_call* shown) {
  const Backstage& stage = *static_cast<const Backstage*>(page_of(shown));
  if (stage.conduct->on_use) stage.conduct->on_use();
  return stage;
}

void explain(const rehome_call* shown, rehome_code code, const char* reason, size_t reason_length,
             const char* cause, size_t cause_length) {
  const auto [real, conduct] = behind(shown);
  conduct->explained = reason_length > 0;
  real->host->explain(real, code, reason, reason_length, cause, cause_length);
}

void log(const rehome_call* shown, rehome_level level, const char* message, size_t length) {
  const rehome_call* real = behind(shown).real;
  real->host->log(real, level, message, length);
}

int64_t time_left_ms(const rehome_call* shown) {
  const auto [real, conduct] = behind(shown);
  const int64_t left = real->host->time_left_ms(real);
  if (conduct->on_look_at_time) conduct->on_look_at_time();
  return left;
}

int32_t is_wired(const rehome_call* shown, const char* hook) {
  const rehome_call* real = behind(shown).real;
  return real->host->is_wired(real, hook);
}

rehome_outcome invoke(const rehome_call* shown, rehome_request* request) {
  const auto [real, conduct] = behind(shown);
  if (request == nullptr || request->size < least_size::request || request->hook == nullptr) {
    conduct->short_request = true;
  } else {
    const std::lock_guard lock(conduct->mutex);
    conduct->invoked.insert(request->hook);
  }
  return real->host->invoke(real, request);
}

const rehome_host* make_host(const rehome_host* real, Vintage vintage) {
  rehome_host* host = copy_of(real, least_size::host, vintage);
  if (vintage == Vintage::oldest) host->abi_minor = 0;
  if (vintage == Vintage::future) host->abi_minor = REHOME_ABI_MINOR + 1;
  host->explain = explain;
  host->log = log;
  host->time_left_ms = time_left_ms;
  host->is_wired = is_wired;
  host->invoke = invoke;
  return host;
}

}  // namespace

const rehome_call* disguise(const rehome_call* real, Vintage vintage, Conduct& conduct) {
  static const rehome_host* const host = make_host(real->host, vintage);
  rehome_call* shown = copy_of(real, least_size::call, vintage);
  shown->host = host;
  shown->input = copy_of(real->input, least_size::reader, vintage);
  shown->output = copy_of(real->output, least_size::writer, vintage);
  *static_cast<Backstage*>(page_of(shown)) = {real, &conduct};
  return shown;
}

void withdraw(const rehome_call* shown) {
  for (const void* part : std::initializer_list<const void*>{shown->input, shown->output, shown}) {
    if (part != nullptr) ::mprotect(page_of(part), page_size(), PROT_NONE);
  }
}

}  // namespace rehome::verify
