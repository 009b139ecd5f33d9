// Tests the plugin whose path is the argument against the fake host of rehome/kit.h, and a service on
// loopback.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <thread>

#include "rehome/kit.h"

namespace {

struct Delivery {
  rehome_outcome outcome = REHOME_UNKNOWN;
  std::string request;
};

// Has the pager send a page to a service that answers one request with `status`.
Delivery deliver(const char* library, const std::string& status) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* general = reinterpret_cast<sockaddr*>(&address);
  REHOME_CHECK(bind(listener, general, size) == 0 && listen(listener, 1) == 0);
  REHOME_CHECK(getsockname(listener, general, &size) == 0);

  Delivery delivery;
  std::thread service([&] {
    const int peer = accept(listener, nullptr, nullptr);
    // The request ends with its JSON body.
    for (char byte = 0; byte != '}' && read(peer, &byte, 1) == 1;) delivery.request += byte;
    const std::string answer = "HTTP/1.1 " + status + "\r\nContent-Length: 0\r\n\r\n";
    send(peer, answer.data(), answer.size(), MSG_NOSIGNAL);
    close(peer);
  });
  const std::string url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port)) + "/pages";
  rehome_kit* kit = rehome_kit_open(library, (R"({"url": ")" + url + R"("})").c_str());
  delivery.outcome = rehome_kit_call(kit, "page", REHOME_KIT_PAGE);
  rehome_kit_free(kit);
  shutdown(listener, SHUT_RDWR);
  service.join();
  close(listener);
  return delivery;
}

void a_page_is_posted_as_json(const char* library) {
  const Delivery delivery = deliver(library, "200 OK");
  REHOME_CHECK(delivery.outcome == REHOME_OK);
  REHOME_CHECK_CONTAINS(delivery.request.c_str(), "POST /pages ");
  REHOME_CHECK_CONTAINS(delivery.request.c_str(), R"("title":"[INCIDENT] shop.example.com)");
}

void a_busy_service_makes_the_page_wait(const char* library) {
  REHOME_CHECK(deliver(library, "503 Service Unavailable").outcome == REHOME_WAIT);
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  a_page_is_posted_as_json(argv[1]);
  a_busy_service_makes_the_page_wait(argv[1]);
}
