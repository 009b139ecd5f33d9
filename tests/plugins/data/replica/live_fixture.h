// A fixture for live rounds. Its app runs in a separate process, because SQLite's locks belong to a process.
#pragma once

#include "tests/plugins/data/replica/fixture.h"

namespace rehome::testing {

class App {
 public:
  // It opens the database at its first statement, with SQLite's own checkpoints and a long busy timeout.
  explicit App(const Path& file);
  App(const App&) = delete;
  App& operator=(const App&) = delete;
  ~App() { kill(); }

  // Returns the first column of the last row. Throws on an error.
  std::string run(const std::string& sql) const { return order('r' + sql); }
  // Runs the SQL in a loop until the next command, which throws if any run failed.
  void repeat(const std::string& sql) const { order('l' + sql); }
  void close() const { order("c"); }
  // This connection will leave the log and its index in place when it closes.
  void keep_log() const { order("k"); }
  void kill();

 private:
  std::string order(const std::string& message) const;

  Fd socket_;
  pid_t pid_ = 0;
};

// Runs the SQL on a connection that is in exclusive locking mode from the start, and so uses no -shm file.
void run_alone(const Path& file, const std::string& sql, bool keeps_log = false);

class LiveTest : public ReplicaTest {
 protected:
  SendRequest live_request(bool stopped) const;
  // Sends a live round with the fixture's followers, and lands it. `meanwhile` runs whenever it reports
  // progress.
  Round live_round(bool stopped = false, const std::function<void()>& meanwhile = {});
  // Sends the last round, and expects it to match a full read.
  Round cut();
  void kill_follower();
  // Stops the follower while `work` runs. It reads nothing meanwhile, and keeps its locks.
  void with_follower_paused(const std::function<void()>& work);
  static int64_t size_of(const Path& file) { return must(inspect(file)).value().st_size; }

  int64_t bytes_read = 0;  // By the last live round.
};

}  // namespace rehome::testing
