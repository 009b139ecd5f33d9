#include "core/tools/sandbox/sample_client.h"

#include "sdk/cpp/http/client.h"

namespace rehome::sandbox {
namespace {

Result<std::set<std::string>> lines_at(const FleetBox& box, const char* path, Duration limit) {
  const std::optional<std::string> body = ask_sample(box.port, "GET", path, limit);
  if (!body) return waiting(Code::unavailable, "the app on {} does not answer GET {}", box.name, path);
  const std::vector<std::string_view> lines = split(*body, '\n');
  return std::set<std::string>(lines.begin(), lines.end());
}

}  // namespace

std::optional<std::string> ask_sample(int64_t port, const char* method, const std::string& path,
                                      Duration limit) {
  http::Client client({.tls = false, .host = "127.0.0.1", .port = static_cast<uint16_t>(port)});
  http::Exchange exchange =
      client.send({.method = method, .target = path}, {.connect = limit, .stall = limit});
  if (exchange.fault || !exchange.response.is_success()) return std::nullopt;
  return std::move(exchange.response.body);
}

SampleWriter::SampleWriter(const std::deque<FleetBox>& boxes, Duration interval, Duration limit)
    : limit_(limit) {
  std::vector<int64_t> ports;
  ports.reserve(boxes.size());
  for (const FleetBox& box : boxes) ports.push_back(box.port);
  thread_ =
      std::jthread([this, ports, interval](const std::stop_token& stop) { write(ports, interval, stop); });
}

void SampleWriter::write(const std::vector<int64_t>& ports, Duration interval, const std::stop_token& stop) {
  size_t box = 0;
  for (int64_t entry = 1; !stop.stop_requested(); ++entry) {
    if (ask_sample(ports.at(box), "POST", text("/entries/client-{}", entry), limit_)) {
      const Lock lock(mutex_);
      acknowledged_[ports.at(box)].push_back(entry);
    } else {
      box = (box + 1) % ports.size();
    }
    std::this_thread::sleep_for(interval);
  }
}

size_t SampleWriter::taken_by(const FleetBox& box) const {
  const Lock lock(mutex_);
  const auto found = acknowledged_.find(box.port);
  return found != acknowledged_.end() ? found->second.size() : 0;
}

Result<SampleWriter::Audit> SampleWriter::audit(const FleetBox& box) const {
  std::vector<std::string> wanted;
  {
    const Lock lock(mutex_);
    for (const auto& [port, entries] : acknowledged_) {
      for (const int64_t entry : entries) wanted.push_back(text("client-{}", entry));
    }
  }
  const std::set<std::string> rows = TRY(lines_at(box, "/entries", limit_));
  const std::set<std::string> files = TRY(lines_at(box, "/files", limit_));
  Audit found{wanted.size()};
  for (const std::string& entry : wanted) {
    if (!rows.contains(entry)) ++found.lost_rows;
    if (!files.contains(entry)) ++found.lost_files;
  }
  return found;
}

}  // namespace rehome::sandbox
