// The app that `rehome sandbox` and `rehome plugin verify` move. It keeps each entry twice in its working
// directory: as a row of the SQLite database app.db, and as a file in files/.
//
//   sample-app serve PORT       Serves HTTP on 127.0.0.1. See `answer` for the routes.
//   sample-app sql FILE SQL     Runs the statements and prints their rows. It leaves a WAL as it is, like an
//                               app that was killed.
#include <netinet/in.h>
#include <sqlite3.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr size_t longest_request = 8192;
constexpr size_t longest_entry = 64;

// Returns a line for each row, or nothing after an error, which it prints.
std::optional<std::string> query(sqlite3* database, const std::string& statements) {
  const auto add_row = [](void* rows, int count, char** columns, char**) {
    auto& lines = *static_cast<std::string*>(rows);
    for (int i = 0; i < count; ++i)
      lines.append(columns[i] != nullptr ? columns[i] : "").append(i + 1 < count ? "|" : "\n");
    return 0;
  };
  std::string rows;
  if (sqlite3_exec(database, statements.c_str(), add_row, &rows, nullptr) == SQLITE_OK) return rows;
  std::fprintf(stderr, "sample-app: %s\n", sqlite3_errmsg(database));
  return std::nullopt;
}

std::optional<std::string> add_entry(sqlite3* database, const std::string& name) {
  if (name.empty() || name.size() > longest_entry ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    return std::nullopt;
  if (!(std::ofstream("files/" + name) << name << std::flush)) return std::nullopt;
  return query(database, "INSERT OR IGNORE INTO entries VALUES ('" + name + "'); SELECT 'added'");
}

// Lists the files that hold their own name, as add_entry wrote them.
std::string intact_files() {
  std::string lines;
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator("files", absent)) {
    std::string content;
    std::ifstream(file.path()) >> content;
    if (content == file.path().filename()) lines += content + "\n";
  }
  return lines;
}

// Shows one variable from each place that a move must carry: the env file, the settings and the instance key.
std::string launch_variables() {
  std::string lines;
  for (const char* name : {"SAMPLE_GREETING", "SAMPLE_COLOUR", "REHOME_INSTANCE_KEY"}) {
    const char* value = std::getenv(name);
    lines += std::string(name) + "=" + (value != nullptr ? value : "") + "\n";
  }
  return lines;
}

std::optional<std::string> answer(sqlite3* database, const std::string& method, const std::string& path) {
  const std::string entries = "/entries/";
  if (method == "POST" && path.starts_with(entries)) return add_entry(database, path.substr(entries.size()));
  if (method != "GET") return std::nullopt;
  if (path == "/") return query(database, "SELECT count(*) || ' entries' FROM entries");
  if (path == "/entries") return query(database, "SELECT name FROM entries");
  if (path == "/files") return intact_files();
  if (path == "/variables") return launch_variables();
  if (path == "/healthz") return query(database, "SELECT 'ok'");
  return std::nullopt;
}

void serve_one(sqlite3* database, int client) {
  const timeval patience{.tv_sec = 5};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(client, SOL_SOCKET, option, &patience, sizeof patience);
  std::string request;
  while (request.find("\r\n\r\n") == std::string::npos) {
    std::array<char, 1024> chunk{};
    const ssize_t got = ::read(client, chunk.data(), chunk.size());
    if (got <= 0 || request.size() > longest_request) return;
    request.append(chunk.data(), static_cast<size_t>(got));
  }
  std::string method;
  std::string path;
  std::istringstream(request) >> method >> path;
  const std::optional<std::string> body = answer(database, method, path);
  const std::string response =
      std::string("HTTP/1.1 ") + (body ? "200 OK" : "400 Bad Request") +
      "\r\nConnection: close\r\nContent-Length: " + std::to_string(body.value_or("").size()) + "\r\n\r\n" +
      body.value_or("");
  ::send(client, response.data(), response.size(), MSG_NOSIGNAL);
}

// Returns -1 after an error, which it prints. Under socket activation, the listening socket is inherited.
int listen_on(const std::string& port) {
  constexpr int inherited = 3;
  if (std::getenv("LISTEN_FDS") != nullptr) return inherited;
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  const int yes = 1;
  ::setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<uint16_t>(std::strtol(port.c_str(), nullptr, 10))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener, SOMAXCONN) != 0) {
    std::perror("sample-app: cannot listen");
    return -1;
  }
  return listener;
}

int serve(sqlite3* database, const std::string& port) {
  std::error_code exists;
  std::filesystem::create_directory("files", exists);
  if (!query(database,
             "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
             "CREATE TABLE IF NOT EXISTS entries (name TEXT PRIMARY KEY)"))
    return 1;
  const int listener = listen_on(port);
  if (listener < 0) return 1;
  while (true) {
    const int client = ::accept(listener, nullptr, nullptr);
    if (client < 0) continue;
    serve_one(database, client);
    ::close(client);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool serves = words.size() == 2 && words[0] == "serve";
  if (!serves && (words.size() != 3 || words[0] != "sql")) {
    std::fputs("usage: sample-app serve PORT | sample-app sql FILE SQL\n", stderr);
    return 2;
  }
  // The database is never closed, since that would checkpoint it.
  static sqlite3* database = nullptr;
  if (sqlite3_open(serves ? "app.db" : words[1].c_str(), &database) != SQLITE_OK) {
    std::fprintf(stderr, "sample-app: %s\n", sqlite3_errmsg(database));
    return 1;
  }
  sqlite3_busy_timeout(database, 10'000);
  if (serves) return serve(database, words[1]);
  const std::optional<std::string> rows = query(database, words[2]);
  std::fputs(rows.value_or("").c_str(), stdout);
  return rows ? 0 : 1;
}
