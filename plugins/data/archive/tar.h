// Pax tar in memory, through libarchive.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plugins/data/archive/entry.h"
#include "sdk/cpp/base/error.h"

struct archive;

namespace rehome::archiving {

class TarWriter {
 public:
  TarWriter();
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  // The member's size is that of `content`. A database cannot be a member.
  Status add(const Entry& entry, std::string_view content = {});
  size_t size() const { return bytes_.size(); }
  // Leaves the writer ready for the next archive.
  Result<std::string> finish();

 private:
  Status begin();
  Failure trouble() const;

  std::string bytes_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// The content of each member that has any, in order. Code::corrupt when it is no tar.
Result<std::vector<std::string>> contents_of_tar(std::string_view tar);

}  // namespace rehome::archiving
