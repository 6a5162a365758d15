#include "ort/KeyValues.h"

#include "ort/Serve.h"

const char *OrtKeyValuePairs::find(const std::string &key) const {
  auto found = entries.find(key);
  return found == entries.end() ? nullptr : found->second.c_str();
}

void OrtKeyValuePairs::set(const std::string &key, const std::string &value) {
  entries[key] = value;
  list();
}

void OrtKeyValuePairs::remove(const std::string &key) {
  entries.erase(key);
  list();
}

void OrtKeyValuePairs::list() {
  keys.clear();
  values.clear();
  for (const auto &[key, value] : entries) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

namespace glassine::ort {

// None of these has a status, so a null argument is passed over.
void serveKeyValues(OrtApi &api) {
  api.CreateKeyValuePairs = [](OrtKeyValuePairs **out) {
    if (out)
      *out = new OrtKeyValuePairs();
  };
  serveRelease(api.ReleaseKeyValuePairs);
  api.AddKeyValuePair = [](OrtKeyValuePairs *pairs, const char *key, const char *value) {
    if (pairs && key && *key && value)
      pairs->set(key, value);
  };
  api.RemoveKeyValuePair = [](OrtKeyValuePairs *pairs, const char *key) {
    if (pairs && key)
      pairs->remove(key);
  };
  api.GetKeyValue = [](const OrtKeyValuePairs *pairs, const char *key) {
    return pairs && key ? pairs->find(key) : nullptr;
  };
  api.GetKeyValuePairs = [](const OrtKeyValuePairs *pairs, const char *const **keys,
                            const char *const **values, size_t *count) {
    if (pairs && keys && values && count)
      std::tie(*keys, *values, *count) =
          std::tuple(pairs->keys.data(), pairs->values.data(), pairs->keys.size());
  };
}

} // namespace glassine::ort
