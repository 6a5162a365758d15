#pragma once

#include "ort/Serve.h"
#include "tools/exec/Monitor.h"

namespace glassine::ort {

struct OpenModel {
  Session session;
  /// Null unless `glassine exec` asks for one.
  std::unique_ptr<Monitor> monitor;
};

} // namespace glassine::ort

struct OrtSession {
  const glassine::Signature &signature() const { return model->session.signature(); }

  /// Shared with the asynchronous runs, during which a client may release the session.
  std::shared_ptr<glassine::ort::OpenModel> model;
};
