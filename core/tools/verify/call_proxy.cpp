#include "core/tools/verify/call_proxy.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "core/host/description.h"

namespace rehome::verify {
namespace {

constexpr size_t future_growth = 64;
constexpr int filler = 0xA5;

// Stored at the start of the page that holds a proxy call, where the host's functions can find it.
struct ProxyTarget {
  const rehome_call* real;
  CallMonitor* monitor;
};

size_t page_size() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

void* page_of(const void* address) {
  return const_cast<char*>(static_cast<const char*>(address)) -
         reinterpret_cast<uintptr_t>(address) % page_size();
}

template <class Struct>
Struct* copy_of(const Struct* real, size_t least, HostVersion host_version) {
  if (real == nullptr) return nullptr;
  void* page = ::mmap(nullptr, 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED || ::mprotect(page, page_size(), PROT_READ | PROT_WRITE) != 0)
    throw std::bad_alloc();
  std::memset(page, filler, page_size());
  size_t size = host_version == HostVersion::oldest ? least : sizeof(Struct);
  if (host_version == HostVersion::future) size += future_growth;
  // Only the oldest version ends right at the guard page, so that a read past the end of a struct can be told
  // from any other crash.
  const size_t room = host_version == HostVersion::oldest ? size : page_size() / 2;
  auto* copy = reinterpret_cast<Struct*>(static_cast<char*>(page) + page_size() - room);
  std::memcpy(copy, real, std::min(size, sizeof(Struct)));
  copy->size = static_cast<uint32_t>(size);
  return copy;
}

const ProxyTarget& target_of(const rehome_call* proxy) {
  const ProxyTarget& target = *static_cast<const ProxyTarget*>(page_of(proxy));
  if (target.monitor->on_use) target.monitor->on_use();
  return target;
}

void explain(const rehome_call* proxy, rehome_code code, const char* reason, size_t reason_length,
             const char* cause, size_t cause_length) {
  const auto [real, monitor] = target_of(proxy);
  monitor->explained = reason_length > 0;
  real->host->explain(real, code, reason, reason_length, cause, cause_length);
}

void log(const rehome_call* proxy, rehome_level level, const char* message, size_t length) {
  const rehome_call* real = target_of(proxy).real;
  real->host->log(real, level, message, length);
}

int64_t time_left_ms(const rehome_call* proxy) {
  const auto [real, monitor] = target_of(proxy);
  const int64_t left = real->host->time_left_ms(real);
  if (monitor->on_time_left) monitor->on_time_left();
  return left;
}

int32_t is_wired(const rehome_call* proxy, const char* hook) {
  const rehome_call* real = target_of(proxy).real;
  return real->host->is_wired(real, hook);
}

rehome_outcome invoke(const rehome_call* proxy, rehome_request* request) {
  const ProxyTarget target = target_of(proxy);
  CallMonitor* monitor = target.monitor;
  if (!is_complete_request(request)) {
    monitor->short_request = true;
  } else {
    const Lock lock(monitor->mutex);
    monitor->invoked.insert(request->hook);
  }
  return target.real->host->invoke(target.real, request);
}

rehome_outcome forward_next(const rehome_call* proxy, rehome_request* request) {
  const auto [real, monitor] = target_of(proxy);
  monitor->called_next = true;
  if (request == nullptr || request->size < least_size::request) monitor->short_request = true;
  const rehome_outcome outcome = real->host->next(real, request);
  monitor->outcome_of_next = outcome;
  return outcome;
}

// The size of rehome_host in each minor version of the ABI.
constexpr std::array host_sizes{least_size::host, offsetof(rehome_host, next) + sizeof(void*)};
static_assert(host_sizes.size() == REHOME_ABI_MINOR + 1);

const rehome_host* make_host(const rehome_host* real, HostVersion host_version, uint16_t abi_minor) {
  rehome_host* host = copy_of(real, host_sizes.at(abi_minor), host_version);
  if (host_version == HostVersion::oldest) host->abi_minor = abi_minor;
  if (host_version == HostVersion::future) host->abi_minor = REHOME_ABI_MINOR + 1;
  host->explain = explain;
  host->log = log;
  host->time_left_ms = time_left_ms;
  host->is_wired = is_wired;
  host->invoke = invoke;
  if (host->abi_minor >= 1) host->next = forward_next;
  return host;
}

}  // namespace

const rehome_call* make_proxy_call(const rehome_call* real, HostVersion host_version, uint16_t abi_minor,
                                   CallMonitor& monitor) {
  static const rehome_host* const host = make_host(real->host, host_version, abi_minor);
  rehome_call* proxy = copy_of(real, least_size::call, host_version);
  proxy->host = host;
  proxy->input = copy_of(real->input, least_size::reader, host_version);
  proxy->output = copy_of(real->output, least_size::writer, host_version);
  *static_cast<ProxyTarget*>(page_of(proxy)) = {real, &monitor};
  return proxy;
}

void revoke_proxy_call(const rehome_call* proxy) {
  for (const void* part : std::initializer_list<const void*>{proxy->input, proxy->output, proxy}) {
    if (part != nullptr) ::mprotect(page_of(part), page_size(), PROT_NONE);
  }
}

}  // namespace rehome::verify
