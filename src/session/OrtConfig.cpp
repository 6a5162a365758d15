#include "session/OrtConfig.h"

#include "support/Error.h"

namespace glassine {

/// Each key with the one value that changes nothing.
constexpr std::pair<const char *, StringRef> refusedEntries[] = {
    {"ep.context_enable", "0"},
    {"session.compile_only", "0"},
    {"session.disable_cpu_ep_fallback", "0"},
    {"session.gqa_value_layout", "BNSH"}};

OrtConfig OrtConfig::read(function_ref<std::optional<std::string>(const std::string &)> lookUp) {
  for (auto [key, harmless] : refusedEntries)
    if (std::optional<std::string> value = lookUp(key); value && *value != harmless)
      fail<Error>("Glassine does not support the configuration entry {0}={1}", key, *value);
  OrtConfig config{.dataFolder = lookUp("session.model_external_initializers_file_folder_path")};
  const char *threadsKey = "session.intra_op_num_threads";
  std::string threads = lookUp(threadsKey).value_or("");
  if (!threads.empty() && StringRef(threads).trim().getAsInteger(10, config.threads))
    fail<Error>("the configuration entry {0}={1} is not a number of threads", threadsKey, threads);
  return config;
}

} // namespace glassine
