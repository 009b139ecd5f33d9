#include "core/notify/firing.h"

#include <algorithm>

namespace rehome {
namespace {

constexpr std::string_view before_path = " \t([{'\"`=,";
constexpr std::string_view after_path = ",;:.)]}'\"`";

bool path_begins_at(std::string_view sentence, size_t at) {
  const std::string_view rest = sentence.substr(at);
  return (at == 0 || before_path.find(sentence[at - 1]) != std::string_view::npos) &&
         (rest.starts_with('/') || rest.starts_with("file:/"));
}

// A folder's name may have spaces. So the path runs on to the last word of its clause that has a slash,
// unless another path begins first.
size_t end_of_path(std::string_view sentence, size_t begin) {
  const auto is_punctuation = [&](size_t at) {
    return after_path.find(sentence[at]) != std::string_view::npos;
  };
  size_t end = begin;
  for (size_t word = begin; word < sentence.size();) {
    const size_t first = std::min(sentence.find_first_not_of(before_path, word), sentence.size());
    if (word != begin && path_begins_at(sentence, first)) break;
    const size_t word_end = std::min(sentence.find(' ', word), sentence.size());
    if (sentence.find('/', word) < word_end) end = word_end;
    if (sentence[word_end - 1] != ')' && is_punctuation(word_end - 1)) break;
    word = word_end + 1;
  }
  while (is_punctuation(end - 1)) --end;
  return end;
}

}  // namespace

std::string without_paths(std::string_view sentence) {
  std::string shown;
  for (size_t at = 0; at < sentence.size();) {
    if (path_begins_at(sentence, at)) {
      shown += "[path]";
      at = end_of_path(sentence, at);
    } else {
      shown += sentence[at++];
    }
  }
  return shown;
}

}  // namespace rehome
