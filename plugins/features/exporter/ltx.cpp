#include "plugins/features/exporter/ltx.h"

#include <lz4frame.h>

#include <array>
#include <bit>

#include "plugins/lib/files/bytes.h"
#include "plugins/lib/sqlite/sqlite_files.h"

namespace rehome::exporting {
namespace {

constexpr uint64_t no_database_checksum = 2;
constexpr size_t header_size = 100;
constexpr size_t buffered = size_t{1} << 20U;

// CRC-64 with the ISO polynomial, reflected.
constexpr std::array<uint64_t, 256> crc_table = [] {
  std::array<uint64_t, 256> table{};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    uint64_t rest = byte;
    for (int bit = 0; bit < 8; ++bit) rest = (rest >> 1U) ^ ((rest & 1U) != 0 ? 0xD800000000000000U : 0);
    table.at(byte) = rest;
  }
  return table;
}();

// Buffers the output and computes the file's checksum, which covers each page uncompressed.
class LtxWriter {
 public:
  explicit LtxWriter(const File& file) : file_(file) {}

  int64_t offset() const { return flushed_ + std::ssize(buffer_); }

  Status add(std::string_view bytes) { return add(bytes, bytes); }
  Status add(std::string_view stored, std::string_view counted) {
    for (const char byte : counted)
      crc_ = crc_table.at((crc_ ^ static_cast<unsigned char>(byte)) & 0xFFU) ^ (crc_ >> 8U);
    buffer_ += stored;
    return buffer_.size() < buffered ? Status() : flush();
  }

  Status finish() {
    append_big_endian(buffer_, ~crc_ | (uint64_t{1} << 63U), 8);
    return flush();
  }

 private:
  Status flush() {
    TRY(file_.write_at(flushed_, buffer_));
    flushed_ += std::ssize(buffer_);
    buffer_.clear();
    return {};
  }

  const File& file_;
  std::string buffer_;
  int64_t flushed_ = 0;
  uint64_t crc_ = ~uint64_t{0};
};

void append_varint(std::string& bytes, int64_t number) {
  auto rest = static_cast<uint64_t>(number);
  for (; rest >= 0x80; rest >>= 7U) bytes += static_cast<char>(rest | 0x80U);
  bytes += static_cast<char>(rest);
}

// Newer readers expect the frame to end in a checksum.
Result<std::string> lz4_frame_of(std::string_view page) {
  LZ4F_preferences_t wanted{};
  wanted.frameInfo.blockSizeID = LZ4F_max64KB;
  wanted.frameInfo.blockMode = LZ4F_blockIndependent;
  wanted.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled;
  std::string frame(LZ4F_compressFrameBound(page.size(), &wanted), '\0');
  const size_t size = LZ4F_compressFrame(frame.data(), frame.size(), page.data(), page.size(), &wanted);
  if (LZ4F_isError(size) != 0) return os_error(ENOMEM, "cannot compress", "a page");
  frame.resize(size);
  return frame;
}

// Returns 0 if the file does not consist of whole pages.
Result<int64_t> page_size_of(const File& database, int64_t size) {
  constexpr int64_t page_size_at = 16;
  std::string field(2, '\0');
  TRY(database.read_at(page_size_at, field));
  const uint64_t stated = big_endian(field) == 1 ? 65536 : big_endian(field);
  const auto page_size = static_cast<int64_t>(stated);
  return stated >= 512 && std::has_single_bit(stated) && size > 0 && size % page_size == 0 ? page_size : 0;
}

std::string header_of(int64_t page_size, int64_t pages, Time at) {
  std::string header = "LTX1";
  append_big_endian(header, no_database_checksum, 4);
  append_big_endian(header, static_cast<uint64_t>(page_size), 4);
  append_big_endian(header, static_cast<uint64_t>(pages), 4);
  // The lowest and the highest transaction.
  append_big_endian(header, 1, 8);
  append_big_endian(header, 1, 8);
  append_big_endian(header, static_cast<uint64_t>(at.unix_ms), 8);
  header.resize(header_size, '\0');
  return header;
}

}  // namespace

Path snapshot_in(const Path& root) { return root / "ltx/9/0000000000000001-0000000000000001.ltx"; }

Status write_snapshot(const Context& context, const File& database, const Path& name, Time at,
                      const File& snapshot) {
  const int64_t size = TRY(database.status()).st_size;
  const int64_t page_size = TRY(page_size_of(database, size));
  if (page_size == 0)
    return failure(Code::invalid, "{} is not made of whole pages, which LTX needs; export without --ltx",
                   name);
  LtxWriter writer(snapshot);
  TRY(writer.add(header_of(page_size, size / page_size, at)));
  std::string index;
  std::string page(static_cast<size_t>(page_size), '\0');
  for (int64_t offset = 0; offset < size; offset += page_size) {
    if (offset == first_lock_byte) continue;
    if (offset % (int64_t{16} << 20U) == 0) TRY(context.check_not_cancelled());
    TRY(database.read_at(offset, page));
    const int64_t number = offset / page_size + 1;
    const int64_t start = writer.offset();
    // A page's header is its number and two bytes of flags, which are zero.
    std::string head;
    append_big_endian(head, static_cast<uint64_t>(number) << 16U, 6);
    TRY(writer.add(head));
    TRY(writer.add(TRY(lz4_frame_of(page)), page));
    for (const int64_t field : {number, start, writer.offset() - start}) append_varint(index, field);
  }
  TRY(writer.add(std::string(6, '\0')));
  index += '\0';
  append_big_endian(index, index.size(), 8);
  // The database's checksum is zero, because the header declares that there is none.
  append_big_endian(index, 0, 8);
  TRY(writer.add(index));
  return writer.finish();
}

}  // namespace rehome::exporting
