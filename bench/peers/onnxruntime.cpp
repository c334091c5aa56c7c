/* ONNX Runtime: a session for a graph of one layer, with its tensors bound to the buffers. */
#define ORT_API_MANUAL_INIT
#include "bench/peers/peer.h"

#include <algorithm>
#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

namespace
{

using numbers = std::vector<int64_t>;

/* The optimiser may move a pool to a blocked layout, which costs two reorders. */
enum { OPERATOR, OPTIMISED, REDUCTION };

/* The wheel's library has no file under its soname, so it cannot simply be linked. */
const OrtApiBase *api_base()
{
    static void *const library = dlopen(ONNXRUNTIME_LIBRARY, RTLD_NOW);
    void *entry = library ? dlsym(library, "OrtGetApiBase") : nullptr;
    return entry ? reinterpret_cast<decltype(&OrtGetApiBase)>(entry)() : nullptr;
}

const Ort::Env &environment()
{
    static const Ort::Env *const only = [] {
        Ort::InitApi(api_base()->GetApi(ORT_API_VERSION));
        auto *made = new Ort::Env(ORT_LOGGING_LEVEL_FATAL);
        made->DisableTelemetryEvents();
        return made;
    }();
    return *only;
}

numbers spatial(const layer &layer, const int64_t *values)
{
    return {values + LAYER_AXES - layer.rank, values + LAYER_AXES};
}

numbers shape_of(const layer &layer, const int64_t *sizes)
{
    numbers shape = spatial(layer, sizes);
    shape.insert(layer.channels_last ? shape.end() : shape.begin(), layer.channels);
    shape.insert(shape.begin(), layer.batch);
    return shape;
}

struct attributes {
    std::vector<Ort::OpAttr> list;

    void add(const char *name, int64_t value)
    {
        list.emplace_back(name, &value, 1, ORT_OP_ATTR_INT);
    }

    void add(const char *name, const numbers &values)
    {
        list.emplace_back(name, values.data(), static_cast<int>(values.size()), ORT_OP_ATTR_INTS);
    }
};

attributes window_of(const layer &layer)
{
    attributes window;
    numbers pads = spatial(layer, layer.before), after = spatial(layer, layer.after);
    pads.insert(pads.end(), after.begin(), after.end());
    window.add("kernel_shape", spatial(layer, layer.kernel));
    window.add("strides", spatial(layer, layer.stride));
    window.add("pads", pads);
    window.add("ceil_mode", layer.overhangs);
    if (*std::max_element(layer.dilation, layer.dilation + LAYER_AXES) > 1)
        window.add("dilations", spatial(layer, layer.dilation));
    if (layer.op == POOLC_AVG)
        window.add("count_include_pad", layer.include_pad);
    return window;
}

struct graph_builder {
    const struct layer &layer;
    ONNXTensorElementDataType type;
    Ort::Graph graph;

    using names = std::vector<std::string>;
    static constexpr const char *contrib = "com.microsoft";

    void node(const char *op, const names &inputs, const names &outputs, attributes with = {},
              const char *domain = "")
    {
        Ort::Node made(op, domain, outputs[0], inputs, outputs, with.list);
        graph.AddNode(made);
    }

    template <typename element>
    void constant(const char *name, ONNXTensorElementDataType of, const numbers &shape,
                  const std::vector<element> &values)
    {
        Ort::Value value =
            Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(), of);
        std::copy(values.begin(), values.end(), value.GetTensorMutableData<element>());
        graph.AddInitializer(name, value, false);
    }

    void reduce()
    {
        numbers axes;
        for (int axis = 0; axis < layer.rank; axis++)
            axes.push_back(axis + (layer.channels_last ? 1 : 2));
        constant("axes", ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, {layer.rank}, axes);
        node(layer.op == POOLC_MAX ? "ReduceMax" : "ReduceMean", {"x", "axes"}, {"y"});
    }

    void quantized_average()
    {
        constant<float>("scale", ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {}, {1});
        constant<uint8_t>("zero", type, {}, {0});
        attributes with = layer.global ? attributes() : window_of(layer);
        with.add("channels_last", layer.channels_last);
        node(layer.global ? "QLinearGlobalAveragePool" : "QLinearAveragePool",
             {"x", "scale", "zero", "scale", "zero"}, {"y"}, std::move(with), contrib);
    }

    void pool_channels_first(const char *x, const char *y)
    {
        if (layer.indices)
            node("MaxPool", {x}, {y, "indices"}, window_of(layer));
        else if (layer.global && layer.dtype < POOLC_I8)
            node(layer.op == POOLC_MAX ? "GlobalMaxPool" : "GlobalAveragePool", {x}, {y});
        else
            node(layer.op == POOLC_MAX ? "MaxPool" : "AveragePool", {x}, {y}, window_of(layer));
    }

    /* Moves the channel axis from one place to another. */
    void transpose(const char *input, const char *output, int from, int to)
    {
        numbers order;
        for (int axis = 0; axis < layer.rank + 2; axis++)
            if (axis != from)
                order.push_back(axis);
        order.insert(order.begin() + to, from);
        attributes with;
        with.add("perm", order);
        node("Transpose", {input}, {output}, std::move(with));
    }

    /* Only 8-bit tensors have operators for channels last. */
    void pool()
    {
        bool bytes = layer.dtype >= POOLC_I8;
        if (bytes && layer.op == POOLC_AVG) {
            quantized_average();
        } else if (!layer.channels_last) {
            pool_channels_first("x", "y");
        } else if (bytes) {
            node("NhwcMaxPool", {"x"}, {"y"}, window_of(layer), contrib);
        } else {
            transpose("x", "x_first", layer.rank + 1, 1);
            pool_channels_first("x_first", "y_first");
            transpose("y_first", "y", 1, layer.rank + 1);
        }
    }
};

struct plan {
    const struct layer *layer;
    std::vector<const char *> names; /* x, then the outputs */
    std::vector<Ort::Value> values;
    Ort::Session session{nullptr};
    Ort::RunOptions options;

    void bind(std::vector<Ort::ValueInfo> &side, const char *name, ONNXTensorElementDataType type,
              const numbers &shape, void *buffer)
    {
        Ort::TensorTypeAndShapeInfo tensor(type, shape);
        side.emplace_back(name, Ort::TypeInfo::CreateTensorInfo(tensor.GetConst()).GetConst());
        names.push_back(name);
        values.push_back(
            Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU), buffer,
                                     SIZE_MAX, shape.data(), shape.size(), type));
    }

    void run()
    {
        session.Run(options, names.data(), values.data(), 1, &names[1], &values[1], names.size() - 1);
    }
};

Ort::Model build_model(plan &plan, const layer &layer, int mode)
{
    static const ONNXTensorElementDataType types[] = {
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,   ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16,
        ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8};
    graph_builder builder{layer, types[layer.dtype], {}};
    std::vector<Ort::ValueInfo> inputs, outputs;
    plan.bind(inputs, "x", builder.type, shape_of(layer, layer.size), layer.x);
    plan.bind(outputs, "y", builder.type, shape_of(layer, layer.out), layer.y);
    if (layer.indices)
        plan.bind(outputs, "indices", ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, shape_of(layer, layer.out),
                  layer.indices);
    builder.graph.SetInputs(inputs);
    builder.graph.SetOutputs(outputs);
    if (mode == REDUCTION)
        builder.reduce();
    else
        builder.pool();

    /* From opset 19 on, AveragePool takes dilations, and can take a slower path even without them. */
    bool dilated = *std::max_element(layer.dilation, layer.dilation + LAYER_AXES) > 1;
    Ort::Model model({{"", dilated ? 19 : 18}, {graph_builder::contrib, 1}});
    model.AddGraph(builder.graph);
    return model;
}

void *prepare(const layer *layer, int mode)
try {
    if (layer->backward || layer->adaptive || (layer->indices && layer->channels_last))
        return nullptr;
    if (mode == REDUCTION && (!layer->global || layer->indices))
        return nullptr;
    const Ort::Env &env = environment();
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(layer->threads);
    options.SetGraphOptimizationLevel(mode == OPERATOR ? ORT_ENABLE_EXTENDED : ORT_ENABLE_ALL);
    auto made = std::make_unique<plan>(plan{.layer = layer});
    made->session = Ort::Session(env, build_model(*made, *layer, mode), options);
    made->run();
    return made.release();
} catch (const Ort::Exception &) {
    return nullptr;
}

/* Its indices count from the start of the tensor. */
void collect(void *context)
{
    const layer &layer = *static_cast<plan *>(context)->layer;
    auto *indices = static_cast<int64_t *>(layer.indices);
    int64_t plane = layer.size[DEPTH] * layer.size[HEIGHT] * layer.size[WIDTH];
    int64_t pooled = layer.out[DEPTH] * layer.out[HEIGHT] * layer.out[WIDTH];
    for (int64_t i = 0; indices && i < layer.batch * layer.channels * pooled; i++)
        indices[i] -= i / pooled * plane;
}

} // namespace

const struct peer module_peer = {
    .name = "ONNX Runtime",
    .version = [] { return api_base() ? api_base()->GetVersionString() : nullptr; },
    .indices = POOLC_INDICES_I64,
    .own_threads = true,
    .every_tap = true,
    .modes = {"operator", "optimised", "reduction"},
    .prepare = prepare,
    .run = [](void *context) { static_cast<plan *>(context)->run(); },
    .collect = collect,
    .release = [](void *context) { delete static_cast<plan *>(context); },
};
