#include "ort/Memory.h"
#include "ort/Sessions.h"

struct OrtModelMetadata : glassine::ModelMetadata {};

namespace glassine::ort {

template <std::string ModelMetadata::*field>
static void serveText(auto &slot) {
  serve(slot, [](const OrtModelMetadata &about, OrtAllocator &allocator, char *&out) {
    out = copyText(allocator, about.*field);
  });
}

void serveMetadata(OrtApi &api) {
  using About = const OrtModelMetadata &;
  serve(api.SessionGetModelMetadata, [](const OrtSession &session, OrtModelMetadata *&out) {
    out = new OrtModelMetadata{session.model->session.metadata()};
  });
  serveRelease(api.ReleaseModelMetadata);
  serveText<&ModelMetadata::producer>(api.ModelMetadataGetProducerName);
  serveText<&ModelMetadata::graphName>(api.ModelMetadataGetGraphName);
  serveText<&ModelMetadata::domain>(api.ModelMetadataGetDomain);
  serveText<&ModelMetadata::description>(api.ModelMetadataGetDescription);
  serveText<&ModelMetadata::graphDescription>(api.ModelMetadataGetGraphDescription);
  serve(api.ModelMetadataGetVersion, [](About about, int64_t &out) { out = about.version; });
  serve(api.ModelMetadataLookupCustomMetadataMap,
        [](About about, OrtAllocator &allocator, StringRef key, char *&out) {
          auto found = about.properties.find(key.str());
          out = found == about.properties.end() ? nullptr : copyText(allocator, found->second);
        });
  serve(api.ModelMetadataGetCustomMetadataMapKeys,
        [](About about, OrtAllocator &allocator, char **&keys, int64_t &count) {
          count = std::ssize(about.properties);
          keys = count == 0 ? nullptr : allocate<char *>(allocator, count);
          llvm::transform(about.properties, keys,
                          [&](const auto &entry) { return copyText(allocator, entry.first); });
        });
}

} // namespace glassine::ort
