#include "import/model/ExtraSchemas.h"

#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"

#include <onnx/defs/schema.h>

namespace glassine {

using onnx::OpSchema;

namespace {
/// Inputs and attributes are words of the form `name:type`. A `?` after the name makes either
/// optional, and a `*` stands for any number of inputs.
///
/// An input's type is an element type or a variable. Inputs with one variable have one type, from
/// the set that `typesOf` gives for its letter. A test compares all this with ONNX Runtime's
/// schemas.
struct OpSignature {
  StringRef op, inputs;
  int maxOutputs;
  StringRef attributes;
};

constexpr StringRef quantizedUnary =
    "X:Q X_scale:float X_zero_point?:Q Y_scale:float Y_zero_point?:Q";
constexpr StringRef quantizedBinary = "A:Q A_scale:float A_zero_point?:Q B:Q B_scale:float "
                                      "B_zero_point?:Q C_scale:float C_zero_point?:Q";
constexpr StringRef layerNormalization = "axis?:int epsilon?:float stash_type?:int";

constexpr OpSignature signatures[] = {
    // ONNX Runtime adds these two to ONNX's own domain, which has the first from opset 17 on.
    {"LayerNormalization", "X:F Scale:F2 B?:F2", 3, layerNormalization},
    {"SimplifiedLayerNormalization", "X:F scale:F2", 2, layerNormalization},

    // It keeps these from ONNX's first opsets. ONNX has the last again from opset 10 on.
    {"Affine", "X:F", 1, "alpha?:float beta?:float"},
    {"Crop", "input:F", 1, "border?:ints scale?:ints"},
    {"DynamicSlice", "data:A starts:I ends:I axes?:I", 1, ""},
    {"ImageScaler", "input:F", 1, "bias?:floats scale?:float"},
    {"ParametricSoftplus", "X:F", 1, "alpha?:float beta?:float"},
    {"Scale", "input:F", 1, "scale?:float"},
    {"ScaledTanh", "input:F", 1, "alpha?:float beta?:float"},
    {"ThresholdedRelu", "X:F", 1, "alpha?:float"},

    {"com.microsoft.Attention",
     "input:F weights:F bias?:F mask_index?:int32 past?:F attention_bias?:F "
     "past_sequence_length?:int32",
     2,
     "num_heads:int scale?:float mask_filter_value?:float unidirectional?:int "
     "qkv_hidden_sizes?:ints do_rotary?:int rotary_embedding_dim?:int "
     "past_present_share_buffer?:int"},
    {"com.microsoft.BiasGelu", "A:F B:F", 1, ""},
    {"com.microsoft.CDist", "A:F B:F", 1, "metric?:string"},
    {"com.microsoft.DequantizeLinear", "x:N x_scale:F x_zero_point?:N", 1, "axis?:int"},
    {"com.microsoft.DynamicQuantizeLSTM",
     "X:float W:Q R:Q B?:float sequence_lens?:int32 initial_h?:float initial_c?:float P?:float "
     "W_scale:float W_zero_point:Q R_scale:float R_zero_point:Q",
     3,
     "activation_alpha?:floats activation_beta?:floats activations?:strings clip?:float "
     "direction?:string hidden_size?:int input_forget?:int"},
    {"com.microsoft.DynamicQuantizeMatMul", "A:float B:Q b_scale:float b_zero_point?:Q bias?:float",
     1, ""},
    {"com.microsoft.EmbedLayerNormalization",
     "input_ids:int32 segment_ids?:int32 word_embedding:F position_embedding:F "
     "segment_embedding?:F gamma:F beta:F mask?:int32 position_ids?:int32",
     3, "epsilon?:float mask_index_type?:int"},
    {"com.microsoft.FastGelu", "X:F bias?:F", 1, ""},
    {"com.microsoft.FusedConv", "X:F W:F B?:F Z?:F", 1,
     "activation?:string activation_params?:floats auto_pad?:string dilations?:ints group?:int "
     "kernel_shape?:ints pads?:ints strides?:ints"},
    {"com.microsoft.FusedGemm", "A:F B:F C?:F", 1,
     "activation?:string activation_alpha?:float activation_beta?:float activation_gamma?:float "
     "alpha?:float beta?:float transA?:int transB?:int"},
    {"com.microsoft.FusedMatMul", "A:F B:F", 1,
     "alpha?:float transA?:int transB?:int transBatchA?:int transBatchB?:int"},
    {"com.microsoft.GatherBlockQuantized", "data:B indices:I scales:F zero_points?:B", 1,
     "bits?:int block_size?:int gather_axis?:int quantize_axis?:int"},
    {"com.microsoft.Gelu", "X:F", 1, ""},
    {"com.microsoft.GroupQueryAttention",
     "query:F key?:F value?:F past_key?:C past_value?:C seqlens_k:int32 "
     "total_sequence_length:int32 cos_cache?:F sin_cache?:F position_ids?:int64 attention_bias?:F "
     "head_sink?:F k_scale?:float v_scale?:float q_norm_weight?:F k_norm_weight?:F "
     "query_seqlens?:int32",
     4,
     "num_heads:int kv_num_heads:int scale?:float softcap?:float causal?:int "
     "local_window_size?:int do_rotary?:int rotary_interleaved?:int smooth_softmax?:int "
     "qk_output?:int sliding_window_cache?:int k_quant_type?:string v_quant_type?:string "
     "kv_cache_bit_width?:int q_norm_epsilon?:float k_norm_epsilon?:float qk_norm_epsilon?:float"},
    {"com.microsoft.MatMulBnb4", "A:F B:uint8 absmax:F", 1,
     "K:int N:int block_size:int quant_type:int training_mode?:int transB?:int"},
    {"com.microsoft.MatMulInteger16", "A:S B:S2", 1, ""},
    {"com.microsoft.MatMulIntegerToFloat",
     "A:Q B:Q2 a_scale:F b_scale:F a_zero_point?:Q b_zero_point?:Q2 bias?:F", 1, ""},
    {"com.microsoft.MatMulNBits", "A:F B:uint8 scales:F zero_points?:Z g_idx?:int32 bias?:F", 1,
     "K:int N:int block_size:int bits?:int accuracy_level?:int weight_prepacked?:int"},
    {"com.microsoft.MultiHeadAttention",
     "query:F key?:F value?:F bias?:F key_padding_mask?:int32 attention_bias?:F past_key?:F "
     "past_value?:F past_sequence_length?:int32 cache_indirection?:int32",
     4, "num_heads:int scale?:float mask_filter_value?:float unidirectional?:int"},
    {"com.microsoft.NhwcMaxPool", "x:Q", 1,
     "kernel_shape:ints auto_pad?:string ceil_mode?:int dilations?:ints pads?:ints strides?:ints"},
    {"com.microsoft.QAttention",
     "input:Q weight:Q2 bias:F input_scale:F weight_scale:F mask_index?:int32 input_zero_point?:Q "
     "weight_zero_point?:Q2 past?:F",
     2,
     "num_heads:int scale?:float mask_filter_value?:float unidirectional?:int do_rotary?:int "
     "past_present_share_buffer?:int"},
    {"com.microsoft.QEmbedLayerNormalization",
     "input_ids:int32 segment_ids?:int32 word_embedding_quant:Q position_embedding_quant:Q "
     "segment_embedding?:Q gamma_quant:Q beta_quant:Q mask?:int32 word_embedding_scale:float "
     "position_embedding_scale:float segment_embedding_scale?:float gamma_scale:float "
     "beta_scale:float word_embedding_zero_point:Q position_embedding_zero_point:Q "
     "segment_embedding_zero_point?:Q gamma_zero_point:Q beta_zero_point:Q",
     2, "epsilon?:float"},
    {"com.microsoft.QGemm",
     "A:Q a_scale:float a_zero_point:Q B:Q2 b_scale:float b_zero_point:Q2 C?:int32 y_scale?:float "
     "y_zero_point?:Q3",
     1, "alpha?:float transA?:int transB?:int"},
    {"com.microsoft.QLinearAdd", quantizedBinary, 1, ""},
    {"com.microsoft.QLinearAveragePool", quantizedUnary, 1,
     "kernel_shape:ints auto_pad?:string ceil_mode?:int channels_last?:int count_include_pad?:int "
     "pads?:ints strides?:ints"},
    {"com.microsoft.QLinearConcat", "Y_scale:float Y_zero_point:Q inputs*:N", 1, "axis:int"},
    {"com.microsoft.QLinearConv",
     "x:Q x_scale:float x_zero_point:Q w:Q2 w_scale:float w_zero_point:Q2 y_scale:float "
     "y_zero_point:Q3 B?:int32",
     1,
     "auto_pad?:string channels_last?:int dilations?:ints group?:int kernel_shape?:ints pads?:ints "
     "strides?:ints"},
    {"com.microsoft.QLinearGlobalAveragePool",
     "X:Q x_scale:float x_zero_point:Q y_scale:float y_zero_point:Q", 1, "channels_last?:int"},
    {"com.microsoft.QLinearLeakyRelu", quantizedUnary, 1, "alpha?:float"},
    {"com.microsoft.QLinearMul", quantizedBinary, 1, ""},
    {"com.microsoft.QLinearSigmoid", quantizedUnary, 1, ""},
    {"com.microsoft.QLinearSoftmax",
     "X:Q X_scale:float x_zero_point?:Q y_scale:float y_zero_point:Q", 1, "opset:int axis?:int"},
    {"com.microsoft.QLinearWhere",
     "condition:bool X:Q x_scale:float x_zero_point:Q Y:Q y_scale:float y_zero_point:Q "
     "z_scale:float z_zero_point:Q",
     1, ""},
    {"com.microsoft.QuantizeLinear", "x:F y_scale:F y_zero_point?:N", 1, "axis?:int"},
    {"com.microsoft.QuickGelu", "X:F", 1, "alpha?:float"},
    {"com.microsoft.RotaryEmbedding", "input:F position_ids:int64 cos_cache:F sin_cache:F", 1,
     "interleaved?:int num_heads?:int rotary_embedding_dim?:int scale?:float "
     "is_packed_batching?:int"},
    {"com.microsoft.SkipLayerNormalization", "input:F skip:F gamma:F beta?:F bias?:F", 4,
     "epsilon?:float"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", "input:F skip:F gamma:F bias?:F", 4,
     "epsilon?:float"},
    {"com.microsoft.Tokenizer", "X:string", 1,
     "mark:int mincharnum:int pad_value:string separators?:strings tokenexp?:string"},
    {"com.microsoft.TransposeMatMul", "A:F B:F", 1, "alpha?:float transA?:int transB?:int"},
};
} // namespace

static std::vector<std::string> typesOf(StringRef variable) {
  StringRef names =
      llvm::StringSwitch<StringRef>(variable.take_front())
          .Case("A", "bool string float double float16 bfloat16 int8 uint8 int16 uint16 int32 "
                     "uint32 int64 uint64")
          .Case("B", "int4 uint4 uint8 float4e2m1 float8e4m3fn float8e4m3fnuz float8e5m2 "
                     "float8e5m2fnuz")
          .Case("C", "float double float16 bfloat16 int8 uint8")
          .Case("F", "float double float16 bfloat16")
          .Case("I", "int32 int64")
          .Case("Q", "int8 uint8")
          .Case("N", "int4 uint4 int8 uint8 int16 uint16 int32 float float16 bfloat16")
          .Case("S", "int16 uint16")
          .Case("Z", "uint8 float float16 bfloat16")
          .Default(variable);
  std::vector<std::string> types;
  for (StringRef name : llvm::split(names, ' '))
    types.push_back("tensor(" + name.str() + ")");
  return types;
}

static void forEachWord(StringRef words, function_ref<void(StringRef name, StringRef type)> visit) {
  for (StringRef word : llvm::split(words, ' '))
    if (auto [name, type] = word.split(':'); !name.empty())
      visit(name, type);
}

static OpSchema schemaOf(const OpSignature &signature) {
  OpSchema schema;
  schema.SetName(signature.op.str());
  std::set<StringRef> variables;
  forEachWord(signature.inputs, [&](StringRef name, StringRef type) {
    auto option = name.consume_back("?")   ? OpSchema::Optional
                  : name.consume_back("*") ? OpSchema::Variadic
                                           : OpSchema::Single;
    if (variables.insert(type).second)
      schema.TypeConstraint(type.str(), typesOf(type), "");
    schema.Input(static_cast<int>(schema.inputs().size()), name.str(), "", type.str(), option,
                 /*is_homogeneous=*/option != OpSchema::Variadic);
  });
  // The types of outputs are not checked, so any will do.
  for (int index = 0; index < signature.maxOutputs; ++index)
    schema.Output(index, "output", "", "tensor(float)", OpSchema::Optional);
  forEachWord(signature.attributes, [&](StringRef name, StringRef type) {
    onnx::AttributeProto::AttributeType code{};
    if (!onnx::AttributeProto::AttributeType_Parse(type.upper(), &code))
      llvm_unreachable("unknown type of attribute");
    bool isRequired = !name.consume_back("?");
    schema.Attr(name.str(), "", code, isRequired);
  });
  schema.Finalize();
  return schema;
}

void refuseMachineLayout(StringRef op, StringRef nodeName) {
  bool isBlocked = op.starts_with("com.microsoft.nchwc.");
  check(!isBlocked && !op.starts_with("com.ms.internal.nhwc.") &&
            op != "com.microsoft.NhwcFusedConv",
        "ONNX Runtime saved the model in the layouts of one machine: node '{0}' is a {1}\n"
        "  hint: use the original model, or save it again with graph_optimization_level = "
        "ORT_ENABLE_EXTENDED, or with disabled_optimizers=[\"{2}\"]",
        nodeName, op, isBlocked ? "NchwcTransformer" : "NhwcTransformer");
}

const OpSchema *findExtraSchema(StringRef op) {
  static const auto schemas = [] {
    llvm::StringMap<OpSchema> all;
    for (const OpSignature &signature : signatures)
      all.try_emplace(signature.op, schemaOf(signature));
    return all;
  }();
  auto found = schemas.find(op);
  return found == schemas.end() ? nullptr : &found->second;
}

} // namespace glassine
