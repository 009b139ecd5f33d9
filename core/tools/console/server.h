// The console: an HTTP or HTTPS server that offers the move commands to operators, as a JSON API and as a web
// page. `rehome console` runs it. See docs/console.md.
#pragma once

#include "core/host/wiring.h"
#include "core/tools/console/exchange.h"
#include "core/tools/console/http_server.h"
#include "core/tools/operations/move_api.h"
#include "sdk/internal/os/files.h"

namespace rehome::console {

// The static files of the web page. They reveal nothing about the deployment, so they are served without a
// token.
class PageFiles {
 public:
  // Reads all the files at once, so that an upgrade of the package cannot mix two versions of the page.
  static Result<PageFiles> load(const Path& folder);

  // Answers a GET or a HEAD of one of the files. Returns nullopt for any other request.
  std::optional<Reply> reply_to(const RequestHead& head) const;

 private:
  std::map<std::string, Reply, std::less<>> by_path_;
};

}  // namespace rehome::console

namespace rehome {

// Makes the move API for one request. Tests pass a fake. Many threads call it at once.
using OpenMoveApi = std::function<std::unique_ptr<MoveApi>(Task& task, const std::string& operator_name)>;
std::unique_ptr<MoveApi> open_store_move_api(Task& task, const std::string& operator_name);

// Starts serving at the address in the wiring's config. Fails if the key, the port or the certificate cannot
// be used. `wiring` must outlive the server.
Result<HttpServer> start_console(Wiring& wiring, console::PageFiles page,
                                 OpenMoveApi open_api = open_store_move_api);

}  // namespace rehome
