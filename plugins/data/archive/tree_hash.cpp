#include "plugins/data/archive/tree_hash.h"

#include <endian.h>

#include "plugins/data/archive/paths.h"

namespace rehome::archiving {
namespace {

constexpr std::string_view tree_hash_version = "rehome-tree 1";

void put_number(Sha256& hash, int64_t number) {
  const uint64_t big_endian = htobe64(static_cast<uint64_t>(number));
  hash.update({reinterpret_cast<const char*>(&big_endian), sizeof big_endian});
}

void put_text(Sha256& hash, std::string_view bytes) {
  put_number(hash, std::ssize(bytes));
  hash.update(bytes);
}

}  // namespace

Sha256& TreeHash::open(const std::string& path, std::string_view kind) {
  while (open_.size() > 1 && !is_below(path, open_.back().path)) close_last();
  if (spare_.empty()) spare_.emplace_back();
  Sha256& hash = open_.emplace_back(Node{path, std::move(spare_.back())}).hash;
  spare_.pop_back();
  for (const std::string_view part : {tree_hash_version, kind, name_part(path)}) put_text(hash, part);
  return hash;
}

void TreeHash::close_last() {
  const Digest child = open_.back().hash.finish();
  spare_.push_back(std::move(open_.back().hash));
  open_.pop_back();
  open_.back().hash.update(child.bytes());
  if (listener_) listener_(child);
}

void TreeHash::add_known(const std::string& directory, const Digest& digest) {
  while (open_.back().path != directory) close_last();
  open_.back().hash.update(digest.bytes());
}

void TreeHash::add(const Entry& entry) {
  Sha256& hash = open(entry.path, name_of(entry.kind));
  if (entry.kind == Kind::symlink || entry.kind == Kind::link) return put_text(hash, entry.target);
  put_number(hash, entry.mode);
  // ACLs are left out because, like owners, they hold numbers that differ between boxes. So are capabilities.
  Xattrs hashed = entry.xattrs;
  std::erase_if(hashed, [](const auto& each) { return grants_access(each.first); });
  put_number(hash, std::ssize(hashed));
  for (const auto& [name, value] : hashed) {
    put_text(hash, name);
    put_text(hash, value);
  }
  if (entry.kind != Kind::file) return;
  put_number(hash, entry.mtime.seconds);
  put_number(hash, entry.size);
}

void TreeHash::add(const Block& block) {
  if (block.hash == Digest()) return;
  put_number(open_.back().hash, block.index);
  open_.back().hash.update(block.hash.bytes());
}

void TreeHash::add_unsupported(const std::string& path) { open(path, "other"); }

Digest TreeHash::finish() {
  while (open_.size() > 1) close_last();
  const Digest top = open_.at(0).hash.finish();
  if (listener_) listener_(top);
  return top;
}

}  // namespace rehome::archiving
