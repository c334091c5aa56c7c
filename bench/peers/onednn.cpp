/* oneDNN: the pooling primitive, or the reduction primitive for a global window. */
#include "bench/peers/peer.h"

#include <dnnl.hpp>
#include <string>
#include <vector>

namespace
{

using dnnl::algorithm;
using dnnl::memory;
using dnnl::prop_kind;

enum { POOLING, REDUCTION };

struct plan {
    dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{engine};
    dnnl::primitive primitive;
    std::vector<memory> memories;
    std::vector<dnnl_exec_arg_t> arguments;

    /* Without a buffer, oneDNN allocates one. */
    void bind(int argument, const memory::desc &description, void *buffer = DNNL_MEMORY_ALLOCATE)
    {
        memories.emplace_back(description, engine, buffer);
        arguments.push_back({argument, memories.back().get()});
    }

    template <typename descriptor> void create(const descriptor &description)
    {
        primitive = dnnl::primitive(description);
        bind(DNNL_ARG_SCRATCHPAD, description.scratchpad_desc());
    }
};

memory::dims spatial(const layer &layer, const int64_t *values)
{
    return {values + LAYER_AXES - layer.rank, values + LAYER_AXES};
}

memory::desc describe(const layer &layer, const int64_t *sizes)
{
    using type = memory::data_type;
    using tag = memory::format_tag;
    static const type types[] = {type::f32, type::f64, type::f16, type::bf16, type::s8, type::u8};
    static const tag tags[2][3] = {{tag::ncw, tag::nchw, tag::ncdhw}, {tag::nwc, tag::nhwc, tag::ndhwc}};
    memory::dims dims = spatial(layer, sizes);
    dims.insert(dims.begin(), {layer.batch, layer.channels});
    return {dims, types[layer.dtype], tags[layer.channels_last][layer.rank - 1]};
}

dnnl::primitive_attr own_scratchpad()
{
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
}

void plan_reduction(plan &plan, const layer &layer, const memory::desc &x, const memory::desc &y)
{
    algorithm kind = layer.op == POOLC_MAX ? algorithm::reduction_max : algorithm::reduction_mean;
    plan.create(dnnl::reduction::primitive_desc(plan.engine, kind, x, y, 0, 0, own_scratchpad()));
}

void plan_pooling(plan &plan, const layer &layer, const memory::desc &x, const memory::desc &y)
{
    algorithm kind = layer.op == POOLC_MAX                ? algorithm::pooling_max
                     : layer.padded && !layer.include_pad ? algorithm::pooling_avg_exclude_padding
                                                          : algorithm::pooling_avg_include_padding;
    memory::dims stride = spatial(layer, layer.stride), kernel = spatial(layer, layer.kernel);
    memory::dims before = spatial(layer, layer.before), after = spatial(layer, layer.after);
    memory::dims gaps = spatial(layer, layer.dilation);
    for (memory::dim &gap : gaps)
        gap--;

    prop_kind purpose =
        layer.backward || layer.indices ? prop_kind::forward_training : prop_kind::forward_inference;
    dnnl::pooling_forward::primitive_desc forward(plan.engine, purpose, kind, x, y, stride, kernel, gaps,
                                                  before, after, own_scratchpad());
    if (layer.backward)
        plan.create(dnnl::pooling_backward::primitive_desc(plan.engine, kind, x, y, stride, kernel, gaps,
                                                           before, after, forward, own_scratchpad()));
    else
        plan.create(forward);
    if (!layer.indices)
        return;

    /* The workspace is opaque by the manual. In fact it holds tap numbers, laid out as y is. */
    memory::desc workspace = forward.workspace_desc();
    if (workspace != memory::desc(y.get_dims(), memory::data_type::u8, y.get_strides()))
        throw dnnl::error(dnnl_unimplemented, "the workspace is not one byte for each output");
    plan.bind(DNNL_ARG_WORKSPACE, workspace, layer.indices);
}

void *prepare(const layer *layer, int mode)
try {
    if (layer->adaptive || (mode == REDUCTION && (!layer->global || layer->backward || layer->indices)))
        return nullptr;
    auto made = std::make_unique<plan>();
    memory::desc x = describe(*layer, layer->size), y = describe(*layer, layer->out);
    (mode == POOLING ? plan_pooling : plan_reduction)(*made, *layer, x, y);
    made->bind(layer->backward ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, x, layer->x);
    made->bind(layer->backward ? DNNL_ARG_DIFF_DST : DNNL_ARG_DST, y, layer->y);
    return made.release();
} catch (const dnnl::error &) {
    return nullptr;
}

/* The C++ call would build the list of arguments every time. */
void run(void *context)
{
    const plan &made = *static_cast<plan *>(context);
    dnnl_primitive_execute(made.primitive.get(), made.stream.get(), static_cast<int>(made.arguments.size()),
                           made.arguments.data());
}

const char *version()
{
    const dnnl_version_t *number = dnnl_version();
    static const std::string text = std::to_string(number->major) + "." + std::to_string(number->minor) +
                                    "." + std::to_string(number->patch);
    return text.c_str();
}

} // namespace

const struct peer module_peer = {
    .name = "oneDNN",
    .version = version,
    .indices = POOLC_INDICES_TAP,
    .every_tap = true,
    .modes = {"pooling", "reduction"},
    .prepare = prepare,
    .run = run,
    .release = [](void *context) { delete static_cast<plan *>(context); },
};
