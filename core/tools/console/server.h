// The console: the move verbs over HTTP or HTTPS, and a page that gives them, for operators.
#pragma once

#include "core/host/wiring.h"
#include "core/tools/console/exchange.h"
#include "core/tools/console/http_server.h"
#include "core/tools/operations/desk.h"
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

namespace rehome {

// Makes the desk for one request.
using OpenMoveApi = std::function<std::unique_ptr<Desk>(Task& task, const std::string& operator_name)>;
std::unique_ptr<Desk> open_store_move_api(Task& task, const std::string& operator_name);

// Binds as the wiring's config says. The wiring must outlive the server.
Result<HttpServer> start_console(Wiring& wiring, console::PageFiles page,
                                 OpenMoveApi open_api = open_store_move_api);

}  // namespace rehome
