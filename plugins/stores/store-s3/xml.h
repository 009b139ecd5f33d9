// The XML documents that S3 answers with.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rehome::s3 {

struct Element {
  std::string name;
  std::string text;
  std::vector<Element> children;

  // The first child of that name, or an element with no name.
  const Element& operator[](std::string_view child) const;
};

// The root, which has no name unless the document is whole and well-formed.
Element parse_xml(std::string_view document);

}  // namespace rehome::s3
