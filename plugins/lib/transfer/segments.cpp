#include "plugins/lib/transfer/segments.h"

#include <zstd.h>

#include "plugins/lib/files/worker_threads.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// Enough to keep two cores busy while one segment waits for the store. Each holds at most three forms of its
// bytes at a time, which bounds the memory of a transfer.
constexpr size_t most_in_flight = 3;
constexpr std::array compression_levels{1, 3, 6};
// Leaves room for the longest age header, and for the tags of the chunks.
constexpr size_t stored_limit = ZSTD_COMPRESSBOUND(segment_limit) + (size_t{128} << 10U);

// Returns the most bytes that `packed` may decompress to. A zstd frame need not state its size, and more
// frames may follow it.
size_t room_for(std::string_view packed) {
  const bool one_frame = ZSTD_findFrameCompressedSize(packed.data(), packed.size()) == packed.size();
  const uint64_t stated = ZSTD_getFrameContentSize(packed.data(), packed.size());
  return one_frame && stated < segment_limit ? stated : segment_limit;
}

}  // namespace

// Compresses or decompresses one segment at a time. Each result is valid until the next call. The buffer is
// reused without being cleared or freed, since that would take a large part of the total time.
class Zstd {
 public:
  Result<std::string_view> compress(std::string_view plaintext) {
    if (!packer_) packer_.reset(ZSTD_createCCtx());
    if (!packer_) throw std::bad_alloc();
    const size_t size = ZSTD_compressCCtx(packer_.get(), room(), stored_limit, plaintext.data(),
                                          plaintext.size(), compression_levels.at(effort_));
    if (ZSTD_isError(size) == 0) return std::string_view(room(), size);
    return caused_by(waiting(Code::unavailable, "cannot compress a segment"), ZSTD_getErrorName(size));
  }

  // Spends more time on compression while the store is far slower than that, as it is behind a slow link,
  // and less once it is not. Each level costs two to three times as much as the one before.
  void adapt(std::chrono::nanoseconds compressing, std::chrono::nanoseconds storing) {
    if (storing > 8 * compressing && effort_ + 1 < compression_levels.size()) ++effort_;
    if (storing < 2 * compressing && effort_ > 0) --effort_;
  }

  Result<std::string_view> decompress(std::string_view packed) {
    const size_t size = ZSTD_decompress(room(), room_for(packed), packed.data(), packed.size());
    if (ZSTD_isError(size) == 0) return std::string_view(room(), size);
    return caused_by(failure(Code::corrupt, "it is not zstd data of a segment's size"),
                     ZSTD_getErrorName(size));
  }

 private:
  using Room = std::array<char, stored_limit>;

  // The buffer is left uninitialised, so only the part that is written uses memory.
  char* room() {
    if (!room_) room_ = std::make_unique_for_overwrite<Room>();
    return room_->data();
  }

  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> packer_{nullptr, ZSTD_freeCCtx};
  std::unique_ptr<Room> room_;
  size_t effort_ = 0;  // An index into `compression_levels`.
};

// Segment N uses the element N % most_in_flight. Results are taken in order, so that element's previous user
// has finished by then.
using Zstds = std::array<Zstd, most_in_flight>;

namespace {

Result<Segment> store_segment(Context& context, const Key& key, const PutRequest& request, Zstd& zstd,
                              std::string plaintext) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point began = Clock::now();
  const std::string_view packed = TRY(zstd.compress(std::string(std::move(plaintext))));
  const Clock::time_point compressed = Clock::now();
  const std::string bytes = key.encrypt(packed);
  TRY(context.call(hooks::store_put, request, Streams::from(bytes)));
  zstd.adapt(compressed - began, Clock::now() - compressed);
  return Segment{request.key, static_cast<int64_t>(bytes.size()), sha256(bytes)};
}

Failure unusable(const Segment& segment, std::string_view why) {
  return failure(Code::corrupt, "the segment {} cannot be used: {}", segment.key, why);
}

Result<std::string> download(Context& context, const std::string& store, const Segment& segment) {
  const auto size = static_cast<size_t>(segment.size);
  if (size > stored_limit) return unusable(segment, "it is larger than a segment can be");
  std::string bytes;
  bytes.reserve(size);
  Result<ObjectVersion> got;
  const auto is_there = [&]() -> Result<bool> {
    got = context.call(hooks::store_get, {store, segment.key}, Streams::into(bytes, size));
    return !failed_with(got, Code::not_found);
  };
  if (!TRY(await_visible(context, is_there))) return unusable(segment, "it is missing from the store");
  if (!got && got.error().code != Code::corrupt) return Failure(got.error());
  if (!got || bytes.size() != size) return unusable(segment, "it does not have the size that was sent");
  if (sha256(bytes) != segment.digest) return unusable(segment, "it does not have the digest that was sent");
  return bytes;
}

Result<std::string_view> fetch_segment(Context& context, const Key& key, const std::string& store,
                                       const Segment& segment, Zstd& zstd) {
  Result<std::string> packed = key.decrypt(TRY(download(context, store, segment)));
  Result<std::string_view> plaintext =
      packed.and_then([&](const std::string& bytes) { return zstd.decompress(bytes); });
  if (!plaintext) return caused_by(unusable(segment, plaintext.error().reason), plaintext.error().cause);
  return plaintext;
}

}  // namespace

class SegmentSender::Pipeline {
 public:
  Pipeline(Context& context, Key key, std::string store, std::string prefix, std::string suffix,
           int64_t reserve)
      : context_(context),
        key_(std::move(key)),
        store_(std::move(store)),
        prefix_(std::move(prefix)),
        suffix_(std::move(suffix)),
        reserve_(reserve) {}

  Status send(std::string plaintext) {
    if (status_ && plaintext.size() > segment_limit) {
      status_ = failure(Code::invalid, "a segment under {} is larger than a segment can be", prefix_);
    }
    while (status_ && (in_flight_.full() || in_flight_.next_is_ready())) collect_oldest();
    if (status_) status_ = context_.check_not_cancelled();
    if (!status_) return status_;
    PutRequest request{
        .store = store_, .key = text("{}{:06}{}.zst.age", prefix_, ++count_, suffix_), .reserve = reserve_};
    Zstd& zstd = zstds_.at(count_ % most_in_flight);
    in_flight_.add([this, &zstd, request = std::move(request), bytes = std::move(plaintext)]() mutable {
      return store_segment(context_, key_, request, zstd, std::move(bytes));
    });
    return {};
  }

  Result<std::vector<Segment>> finish() {
    while (!in_flight_.empty()) collect_oldest();
    if (!status_) return Failure(status_.error());
    return stored_;
  }

 private:
  void collect_oldest() {
    Result<Segment> segment = in_flight_.take();
    if (segment) {
      stored_.push_back(std::move(*segment));
    } else if (status_) {
      status_ = Failure(segment.error());
    }
  }

  Context& context_;
  Key key_;
  std::string store_;
  std::string prefix_;
  std::string suffix_;
  int64_t reserve_;
  size_t count_ = 0;
  Zstds zstds_;
  Status status_;
  std::vector<Segment> stored_;
  // Last, because its destruction waits for the threads that use the members above.
  OrderedWork<Result<Segment>> in_flight_{most_in_flight};
};

SegmentSender::SegmentSender(Context& context, const Key& key, std::string store, std::string prefix,
                             std::string suffix, int64_t reserve)
    : pipeline_(std::make_unique<Pipeline>(context, key, std::move(store), std::move(prefix),
                                           std::move(suffix), reserve)) {}

SegmentSender::~SegmentSender() = default;

Status SegmentSender::send(std::string plaintext) { return pipeline_->send(std::move(plaintext)); }

Result<std::vector<Segment>> SegmentSender::finish() { return pipeline_->finish(); }

Status receive_segments(Context& context, const Key& key, const std::string& store,
                        const std::vector<Segment>& segments,
                        const std::function<Status(std::string_view)>& use) {
  Zstds zstds;
  OrderedWork<Result<std::string_view>> in_flight(most_in_flight);
  size_t next = 0;
  while (next < segments.size() || !in_flight.empty()) {
    TRY(context.check_not_cancelled());
    for (; next < segments.size() && !in_flight.full(); ++next) {
      in_flight.add([&, next] {
        return fetch_segment(context, key, store, segments[next], zstds.at(next % most_in_flight));
      });
    }
    const std::string_view plaintext = TRY(in_flight.take());
    TRY(use(plaintext));
  }
  return {};
}

}  // namespace rehome
