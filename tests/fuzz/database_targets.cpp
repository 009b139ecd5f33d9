// Page segments, and write-ahead logs.
#include <sys/mman.h>

#include "plugins/data/replica/page_segment.h"
#include "plugins/data/replica/wal_commits.h"
#include "plugins/lib/files/bytes.h"
#include "tests/fuzz/idle_context.h"
#include "tests/fuzz/targets.h"

namespace rehome::fuzzing {
namespace {

constexpr std::string_view pages_heading = "rehome pages 1\n";
constexpr size_t log_header_size = 32;
constexpr size_t frame_header_size = 24;

void append_run(std::string& segment, const replica::PageRun& run) {
  append_big_endian(segment, run.path.size(), 4);
  segment += run.path;
  append_big_endian(segment, static_cast<uint64_t>(run.offset), 8);
  append_big_endian(segment, run.bytes.size(), 4);
  segment += run.bytes;
}

bool read_pages(std::string_view input) {
  std::string again(pages_heading);
  const Status read = replica::for_each_run(input, [&](const replica::PageRun& run) {
    append_run(again, run);
    return Status();
  });
  require(!read || again == input, "the runs are all that a segment holds");
  return read.has_value();
}

std::vector<std::string> pages_seeds() {
  std::string segment(pages_heading);
  append_run(segment, {"app.db", 0, "first"});
  append_run(segment, {"more/b.db", 4096, "second"});
  return {segment};
}

// Gives each whole frame the checksum that it should have, which a fuzzer would never find.
std::string with_checksums(std::string log) {
  if (log.size() < log_header_size) return log;
  const bool swapped = ((log[3] & 1) != 0) != (std::endian::native == std::endian::big);
  const size_t page_size = big_endian(log.substr(8, 4)) / 8 * 8;
  replica::WalChecksum sum;
  const auto put_sum = [&](size_t at) {
    std::string bytes;
    append_big_endian(bytes, uint64_t{sum.first} << 32U | sum.second, 8);
    log.replace(at, bytes.size(), bytes);
  };
  sum.add(log.substr(0, 24), swapped);
  put_sum(24);
  for (size_t at = log_header_size; at + frame_header_size + page_size <= log.size();
       at += frame_header_size + page_size) {
    sum.add(log.substr(at, 8), swapped);
    sum.add(log.substr(at + frame_header_size, page_size), swapped);
    put_sum(at + 16);
  }
  return log;
}

bool read_log_as_it_is(const std::string& log) {
  File file(Fd(::memfd_create("wal", MFD_CLOEXEC)), "wal");
  require(file.write_at(0, log).has_value(), "the input can be written");
  const auto wal =
      replica::WalCommits::read(IdleContext(), std::move(file), std::nullopt).value_or(std::nullopt);
  if (!wal) return false;
  require(wal->committed_bytes() < std::ssize(log) && wal->database_size() > 0, "commits lie within the log");
  std::string image(70'000, '\0');
  for (const int64_t offset : {int64_t{0}, int64_t{700}, wal->database_size() - 512})
    require(wal->overlay(offset, image).has_value(), "committed pages can be read");
  return true;
}

bool read_log(std::string_view input) {
  read_log_as_it_is(std::string(input));
  return read_log_as_it_is(with_checksums(std::string(input)));
}

std::vector<std::string> log_seeds() {
  std::vector<std::string> seeds;
  for (const uint64_t magic : {0x377f0682, 0x377f0683}) {
    std::string& log = seeds.emplace_back();
    for (const uint64_t word : std::initializer_list<uint64_t>{magic, 3007000, 512, 0, 11, 12, 0, 0})
      append_big_endian(log, word, 4);
    for (const uint64_t page : {1, 2, 1}) {
      for (const uint64_t word : std::initializer_list<uint64_t>{page, page == 2 ? page : 0, 11, 12, 0, 0})
        append_big_endian(log, word, 4);
      log.append(512, 'p');
    }
  }
  return seeds;
}

}  // namespace

Target pages_target() { return {"pages", read_pages, pages_seeds}; }
Target wal_target() { return {"wal", read_log, log_seeds}; }

}  // namespace rehome::fuzzing
