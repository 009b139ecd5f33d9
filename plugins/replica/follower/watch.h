// Follows one database. It opens files only to read them, creates none, and takes only shared locks.
#pragma once

#include <memory>

#include "plugins/replica/channel.h"
#include "plugins/replica/place.h"

namespace rehome::replica {

class Watch {
 public:
  Watch(Path root, Path relative);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Reads the new commits and moves the pin. Says whether the app has done anything since the last call.
  bool poll();
  Changes report(bool reading);

 private:
  class Attachment;

  Result<bool> try_poll();
  Status attach();
  void let_go();
  Result<Changes> report_attached(bool reading);
  Result<Changes> report_closed();

  Path root_;
  Path relative_;
  std::unique_ptr<Attachment> attachment_;
  // The last report had a position, and nothing has happened since that the attachment does not know of.
  bool unbroken_ = false;
  // The database file's, if at the last report it had no log. While that holds, every change is in the log.
  std::optional<FileStamp> closed_;
};

}  // namespace rehome::replica
