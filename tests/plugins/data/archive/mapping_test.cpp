// Files that another process writes through mappings during a live move.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/plugins/data/archive/fixture.h"

namespace rehome::testing {
namespace {

constexpr int phases = 4;

// The phases in which a file is mapped and read, first written, and written again.
struct Life {
  int mapped = 0;
  int dirtied = 0;
  int rewritten = 0;
  Path file;
  volatile char* bytes = nullptr;
};

void live_through(Life& life, int phase) {
  if (phase == life.mapped) {
    const Fd file(::open(life.file.c_str(), O_RDWR | O_CLOEXEC));
    life.bytes =
        static_cast<char*>(::mmap(nullptr, 4 * kib, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
    if (life.bytes[0] != 'a') ::_exit(1);
  }
  if (phase == life.dirtied) life.bytes[0] = 'b';
  if (phase == life.rewritten) life.bytes[1] = 'c';
}

// Does a phase for each byte that it is sent, and exits with its mappings in place.
[[noreturn]] void be_the_app(std::vector<Life> lives, int socket) {
  char byte = 0;
  for (int phase = 0; phase < phases && ::read(socket, &byte, 1) == 1; ++phase) {
    for (Life& life : lives) live_through(life, phase);
    if (::write(socket, &byte, 1) != 1) break;
  }
  ::_exit(0);
}

class ArchiveMapping : public ArchiveTest {
 protected:
  std::vector<Life> every_life() const {
    std::vector<Life> lives;
    for (int mapped = 0; mapped < phases; ++mapped) {
      for (int dirtied = mapped; dirtied < phases; ++dirtied) {
        for (int again = dirtied; again < phases; ++again) {
          lives.push_back({mapped, dirtied, again, source / text("{}{}{}", mapped, dirtied, again)});
          write_file(lives.back().file, std::string(4 * kib, 'a'));
        }
      }
    }
    return lives;
  }

  // Once its first thread has ended, /proc shows neither the files nor the mappings of a process.
  void expect_every_write_to_arrive(bool hidden) {
    const std::vector<Life> lives = every_life();
    std::array<int, 2> sockets{};
    check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()));
    const pid_t app = ::fork();
    ASSERT_GE(app, 0);
    if (app == 0) {
      ::close(sockets[0]);
      if (!hidden) be_the_app(lives, sockets[1]);
      std::thread(be_the_app, lives, sockets[1]).detach();
      ::syscall(SYS_exit, 0);
    }
    ::close(sockets[1]);
    const Fd socket(sockets[0]);
    for (int phase = 0; phase < phases; ++phase) {
      let_the_clock_tick();
      must(apply(send_live(false)));
      char byte = 0;
      ASSERT_EQ(::write(socket.get(), &byte, 1), 1);
      ASSERT_EQ(::read(socket.get(), &byte, 1), 1);
    }
    ASSERT_EQ(::waitpid(app, nullptr, 0), app);
    let_the_clock_tick();
    must(apply(send_live(true)));
    const Path tree = assemble();
    for (const Life& life : lives) {
      EXPECT_EQ(must(read_file(tree / life.file.filename())).substr(0, 3), "bca") << life.file;
    }
  }
};

TEST_F(ArchiveMapping, WritesArriveWheneverTheyWereMade) { expect_every_write_to_arrive(false); }

TEST_F(ArchiveMapping, WritesArriveFromAProcessThatProcDoesNotShow) { expect_every_write_to_arrive(true); }

TEST_F(ArchiveMapping, WritesArriveFromTmpfsWhereTheyLeaveNoTimestamp) {
  std::string directory = "/dev/shm/rehome-test-XXXXXX";
  if (!::mkdtemp(directory.data())) GTEST_SKIP() << "there is no /dev/shm";
  const std::shared_ptr<void> remover(nullptr, [&](void*) { fs::remove_all(directory); });
  source = directory;
  expect_every_write_to_arrive(true);
}

}  // namespace
}  // namespace rehome::testing
