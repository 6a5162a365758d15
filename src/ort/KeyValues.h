#pragma once

#include <map>
#include <string>
#include <vector>

struct OrtKeyValuePairs {
  OrtKeyValuePairs() = default;
  OrtKeyValuePairs(const OrtKeyValuePairs &other) : entries(other.entries) { list(); }
  OrtKeyValuePairs &operator=(const OrtKeyValuePairs &) = delete;

  /// Null if there is no such key.
  const char *find(const std::string &key) const;
  void set(const std::string &key, const std::string &value);
  void remove(const std::string &key);

  /// The entries as the C API shows them.
  std::vector<const char *> keys, values;

private:
  void list();

  std::map<std::string, std::string> entries;
};
