#include "plugins/lib/files/undo_log.h"

#include <algorithm>
#include <charconv>

#include "plugins/lib/files/bytes.h"
#include "sdk/cpp/base/digest.h"

namespace rehome {
namespace {

constexpr std::string_view undo_heading = "rehome undo 1\n";
constexpr size_t number_width = 8;
constexpr size_t checksum_width = 32;
constexpr size_t largest_batch = size_t{1} << 30U;

void append_number(std::string& bytes, int64_t number) {
  append_big_endian(bytes, static_cast<uint64_t>(number), number_width);
}

void append_text(std::string& bytes, std::string_view value) {
  append_number(bytes, std::ssize(value));
  bytes += value;
}

void append_step(std::string& bytes, const UndoStep& step) {
  bytes += static_cast<char>(step.kind);
  append_text(bytes, step.path);
  append_number(bytes, step.number);
  append_text(bytes, step.bytes);
  if (step.kind != UndoStep::Kind::attributes) return;
  const FileAttributes& old = step.attributes;
  for (const int64_t number : {old.mode, old.uid, old.gid, old.seconds, old.nanoseconds})
    append_number(bytes, number);
  append_number(bytes, std::ssize(old.xattrs));
  for (const auto& [name, value] : old.xattrs) {
    append_text(bytes, name);
    append_text(bytes, value);
  }
}

// Reads a batch whose checksum has been verified.
class StepReader {
 public:
  explicit StepReader(std::string_view bytes) : rest_(bytes) {}

  bool has_more() const { return !rest_.empty(); }

  UndoStep next() {
    UndoStep step{static_cast<UndoStep::Kind>(take(1).front())};
    step.path = string();
    step.number = number();
    step.bytes = string();
    if (step.kind != UndoStep::Kind::attributes) return step;
    FileAttributes& old = step.attributes;
    for (int64_t* field : {&old.mode, &old.uid, &old.gid, &old.seconds, &old.nanoseconds}) *field = number();
    for (int64_t count = number(); count > 0 && has_more(); --count) {
      const std::string name = string();
      old.xattrs[name] = string();
    }
    return step;
  }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  int64_t number() { return static_cast<int64_t>(big_endian(take(number_width))); }
  std::string string() { return std::string(take(static_cast<size_t>(number()))); }

  std::string_view rest_;
};

}  // namespace

Result<UndoLog> UndoLog::open(Path folder) {
  UndoLog log(std::move(folder));
  for (const std::string& name : TRY(list_directory(log.folder_))) {
    int64_t batch = 0;
    std::from_chars(name.data(), name.data() + name.size(), batch);
    if (log.file_of(batch).filename() == name) {
      log.batches_.push_back(batch);
    } else {
      // This is the temporary file of a half-written batch. None of its changes has been made.
      TRY(remove_durably(log.folder_ / name));
    }
  }
  std::ranges::sort(log.batches_);
  // An earlier try may have failed to sync the addition or removal of a batch.
  if (TRY(is_present(log.folder_))) TRY(sync_directory(log.folder_));
  return log;
}

Path UndoLog::file_of(int64_t batch) const { return folder_ / text("{:08}", batch); }

Status UndoLog::append(const std::vector<UndoStep>& batch) {
  std::string bytes(undo_heading);
  for (const UndoStep& step : batch) append_step(bytes, step);
  const Digest checksum = sha256(bytes);
  bytes += checksum.bytes();
  const int64_t next = is_empty() ? 1 : batches_.back() + 1;
  TRY(write_durably(file_of(next), bytes));
  batches_.push_back(next);
  return {};
}

Result<std::vector<UndoStep>> UndoLog::last() const {
  const Path file = file_of(batches_.back());
  const std::string bytes = TRY(read_file(file, largest_batch));
  const std::string_view body =
      std::string_view(bytes).substr(0, bytes.size() - std::min(bytes.size(), checksum_width));
  if (!body.starts_with(undo_heading) || !bytes.ends_with(sha256(body).bytes()))
    return failure(Code::corrupt, "the undo file {} is damaged", file);
  std::vector<UndoStep> batch;
  for (StepReader reader(body.substr(undo_heading.size())); reader.has_more();)
    batch.push_back(reader.next());
  return batch;
}

Status UndoLog::remove_last() {
  TRY(remove_durably(file_of(batches_.back())));
  batches_.pop_back();
  return {};
}

}  // namespace rehome
