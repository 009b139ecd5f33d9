// The edge's listening sockets: `listen`, `peer_listen`, and the ports on which it stands in.
#pragma once

#include "plugins/routers/edge/address.h"
#include "plugins/routers/edge/server/proxy.h"

namespace rehome::edge {

class Listeners {
 public:
  explicit Listeners(Proxy& proxy);

  // Takes the sockets, each with its address. Call review() afterwards.
  void add(const std::vector<std::string>& addresses, std::vector<Fd> sockets);
  // Accepts on the sockets that the settings and the route table want, and closes the others. A stand-in's
  // connections wait in the kernel until its app has stopped. A retired edge closes all.
  void review();

  std::vector<std::string> addresses() const;
  // Returns a copy of each socket, in the order of addresses().
  std::vector<Fd> copies() const;

 private:
  struct Listener;

  Async<> accept_all(std::shared_ptr<Listener> listener);
  // Returns false if there was no connection to accept.
  bool accept_one(Listener& listener);

  Proxy& proxy_;
  std::vector<Network> trusted_;
  std::map<std::string, std::shared_ptr<Listener>> listeners_;  // By address.
};

}  // namespace rehome::edge
