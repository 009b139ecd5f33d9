// The files of the console's page. They hold nothing of the deployment, so anyone may have them.
#pragma once

#include "core/tools/console/exchange.h"
#include "sdk/internal/os/files.h"

namespace rehome::console {

class PageFiles {
 public:
  // Reads them once, so that an upgrade cannot mix two versions.
  static Result<PageFiles> load(const Path& folder);

  // Nothing for any other request.
  std::optional<Reply> reply_to(const RequestHead& head) const;

 private:
  std::map<std::string, Reply, std::less<>> by_path_;
};

}  // namespace rehome::console
