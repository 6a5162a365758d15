#pragma once

#include <string>

namespace glassine {

/// Writes a text to stderr if a signal ends the process while this object lives. The signal then
/// goes on to its previous handler. Only one such object may exist at a time.
class LastWords {
public:
  LastWords();
  ~LastWords();
  LastWords(const LastWords &) = delete;
  LastWords &operator=(const LastWords &) = delete;

  void set(std::string words);

private:
  std::string text;
};

} // namespace glassine
