/* PyTorch, through ATen and below autograd, on tensors that wrap the buffers. */
#include "bench/peers/peer.h"

#include <ATen/Parallel.h>
#include <ATen/ops/_adaptive_avg_pool2d_backward.h>
#include <ATen/ops/_adaptive_avg_pool3d_backward.h>
#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/adaptive_avg_pool3d.h>
#include <ATen/ops/adaptive_max_pool2d.h>
#include <ATen/ops/adaptive_max_pool3d.h>
#include <ATen/ops/amax.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/avg_pool2d_backward.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/avg_pool3d_backward.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/max_pool2d_with_indices.h>
#include <ATen/ops/max_pool2d_with_indices_backward.h>
#include <ATen/ops/max_pool3d_with_indices.h>
#include <ATen/ops/max_pool3d_with_indices_backward.h>
#include <ATen/ops/mean.h>
#include <ATen/quantized/Quantizer.h>
#include <c10/core/InferenceMode.h>
#include <torch/version.h>

namespace
{

using numbers = std::vector<int64_t>;
using call = std::function<void()>;

/* Its kernels for 1-D max and for quantized tensors allocate their results. */
enum { IN_PLACE, ALLOCATING, REDUCTION };

/* A 1-D layer is a 2-D one of one row, as it is inside PyTorch. */
numbers spatial(const layer &layer, const int64_t *values)
{
    return {values + (layer.rank == 3 ? DEPTH : HEIGHT), values + LAYER_AXES};
}

at::Tensor wrap(const layer &layer, void *buffer, const int64_t *sizes, at::ScalarType type)
{
    numbers shape = spatial(layer, sizes);
    shape.insert(layer.channels_last ? shape.end() : shape.begin(), layer.channels);
    shape.insert(shape.begin(), layer.batch);
    at::Tensor tensor = at::from_blob(buffer, shape, type);
    return layer.channels_last ? tensor.movedim(-1, 1) : tensor;
}

/* PyTorch pads both ends alike, so only ceil_mode can make up for a longer pad at the end. */
bool gives_outputs(const layer &layer, bool ceil_mode)
{
    for (int axis = 0; axis < LAYER_AXES; axis++) {
        int64_t stride = layer.stride[axis], size = layer.size[axis], pad = layer.before[axis];
        int64_t room = size + 2 * pad - layer.dilation[axis] * (layer.kernel[axis] - 1) - 1;
        int64_t out = (room + (ceil_mode ? stride - 1 : 0)) / stride + 1;
        if (out - (ceil_mode && (out - 1) * stride >= size + pad) != layer.out[axis])
            return false;
    }
    return true;
}

struct plan {
    const struct layer &layer;
    at::Tensor x, y, source, indices, result;
    numbers kernel = spatial(layer, layer.kernel), stride = spatial(layer, layer.stride);
    numbers pad = spatial(layer, layer.before), dilation = spatial(layer, layer.dilation);
    numbers out = spatial(layer, layer.out);
    bool ceil_mode = !gives_outputs(layer, false), volume = layer.rank == 3;
    call run;

    call max()
    {
        if (layer.backward) {
            auto op =
                volume ? at::max_pool3d_with_indices_backward_out : at::max_pool2d_with_indices_backward_out;
            return [this, op] { op(x, y, x, kernel, stride, pad, dilation, ceil_mode, indices); };
        }
        auto op = volume ? at::max_pool3d_with_indices_out : at::max_pool2d_with_indices_out;
        return [this, op] { op(y, indices, x, kernel, stride, pad, dilation, ceil_mode); };
    }

    /* It has no one operator for this, so it finds the winners first. */
    call max_gradient_from_x()
    {
        auto find = volume ? at::max_pool3d_with_indices_out : at::max_pool2d_with_indices_out;
        return [this, find, maxima = at::empty_like(y), route = max()]() mutable {
            find(maxima, indices, source, kernel, stride, pad, dilation, ceil_mode);
            route();
        };
    }

    /* From powers and sums, as its own lp_pool does. */
    at::Tensor norm_of(const at::Tensor &input) const
    {
        if (layer.global)
            return at::linalg_vector_norm(input, layer.p, volume ? numbers{2, 3, 4} : numbers{2, 3}, true);
        auto sum = volume ? at::avg_pool3d : at::avg_pool2d;
        return sum(input.abs().pow_(layer.p), kernel, stride, pad, ceil_mode, true, 1).pow_(1 / layer.p);
    }

    call norm()
    {
        if (!layer.backward)
            return [this] { result = norm_of(x); };
        auto spread = volume ? at::avg_pool3d_backward_out : at::avg_pool2d_backward_out;
        return [this, spread] {
            spread(x, norm_of(source).pow_(1 - layer.p).mul_(y), x, kernel, stride, pad, ceil_mode, true, 1);
            x.mul_(layer.p == 2 ? source : source.abs().pow_(layer.p - 1).copysign_(source));
        };
    }

    call adaptive_gradient()
    {
        auto op = volume ? at::_adaptive_avg_pool3d_backward : at::_adaptive_avg_pool2d_backward;
        return [this, op] { result = op(y, x); };
    }

    call average()
    {
        if (layer.backward) {
            auto op = volume ? at::avg_pool3d_backward_out : at::avg_pool2d_backward_out;
            return [this, op] { op(x, y, x, kernel, stride, pad, ceil_mode, layer.include_pad, {}); };
        }
        auto op = volume ? at::avg_pool3d_out : at::avg_pool2d_out;
        return [this, op] { op(y, x, kernel, stride, pad, ceil_mode, layer.include_pad, {}); };
    }

    call adaptive()
    {
        if (layer.op == POOLC_MAX) {
            auto op = volume ? at::adaptive_max_pool3d_out : at::adaptive_max_pool2d_out;
            return [this, op] { op(y, indices, x, out); };
        }
        auto op = volume ? at::adaptive_avg_pool3d_out : at::adaptive_avg_pool2d_out;
        return [this, op] { op(y, x, out); };
    }

    call quantized()
    {
        at::ScalarType type = layer.dtype == POOLC_U8 ? at::kQUInt8 : at::kQInt8;
        x = at::from_blob_quantized_per_tensor_affine(
            layer.x, x.sizes(), x.strides(), [](void *) {}, 1, 0, at::TensorOptions(type));
        if (layer.op == POOLC_MAX)
            return [this] { result = at::max_pool2d(x, kernel, stride, pad, dilation, ceil_mode); };
        if (layer.global || layer.adaptive)
            return [this] { result = at::adaptive_avg_pool2d(x, out); };
        return [this] { result = at::avg_pool2d(x, kernel, stride, pad, ceil_mode, layer.include_pad); };
    }

    call max_of_rows()
    {
        x = x.squeeze(2);
        y = y.squeeze(2);
        return [this] { result = at::max_pool1d(x, kernel[1], stride[1], pad[1], dilation[1], ceil_mode); };
    }

    call reduction()
    {
        numbers axes = volume ? numbers{2, 3, 4} : numbers{2, 3};
        if (layer.op == POOLC_MAX)
            return [this, axes] { at::amax_out(y, x, axes, true); };
        return [this, axes] { at::mean_out(y, x, axes, true); };
    }

    /* Empty if the mode does not apply. */
    call choose(int mode)
    {
        bool inference = !layer.backward && !layer.indices;
        bool dilated = *std::max_element(dilation.begin(), dilation.end()) > 1;
        bool is_norm = layer.op == POOLC_LP;
        if (mode == REDUCTION)
            return inference && layer.global && !is_norm ? reduction() : nullptr;
        if (layer.adaptive && layer.backward)
            return mode == ALLOCATING && layer.op == POOLC_AVG ? adaptive_gradient() : nullptr;
        if (layer.adaptive)
            return mode == IN_PLACE && !is_norm ? adaptive() : nullptr;
        if (!gives_outputs(layer, ceil_mode) || (layer.op != POOLC_MAX && dilated))
            return nullptr;
        if (is_norm)
            return mode == ALLOCATING ? norm() : nullptr;
        if (layer.source)
            return mode == IN_PLACE ? max_gradient_from_x() : nullptr;
        if (mode == IN_PLACE)
            return layer.op == POOLC_MAX ? max() : average();
        if (inference && layer.dtype >= POOLC_I8 && !volume)
            return quantized();
        return inference && layer.op == POOLC_MAX && layer.rank == 1 ? max_of_rows() : nullptr;
    }
};

/* Quantized tensors are deprecated, but still its fastest way with 8 bits. */
struct ignore_warnings : c10::WarningHandler {
    void process(const c10::Warning &) override
    {
    }
};

void run(void *context)
{
    c10::InferenceMode no_autograd;
    static_cast<plan *>(context)->run();
}

void *prepare(const layer *layer, int mode)
try {
    static const at::ScalarType types[] = {at::kFloat,    at::kDouble, at::kHalf,
                                           at::kBFloat16, at::kChar,   at::kByte};
    c10::InferenceMode no_autograd;
    ignore_warnings handler;
    c10::WarningUtils::WarningHandlerGuard quiet(&handler);
    if (at::get_num_threads() != layer->threads)
        at::set_num_threads(layer->threads);
    std::unique_ptr<plan> made(new plan{*layer, wrap(*layer, layer->x, layer->size, types[layer->dtype]),
                                        wrap(*layer, layer->y, layer->out, types[layer->dtype])});
    made->indices = layer->indices ? wrap(*layer, layer->indices, layer->out, at::kLong)
                                   : at::empty_like(made->y, at::kLong);
    if (layer->source)
        made->source = wrap(*layer, layer->source, layer->size, types[layer->dtype]);
    made->run = made->choose(mode);
    if (!made->run)
        return nullptr;
    made->run();
    return made.release();
} catch (const c10::Error &) {
    return nullptr;
}

void collect(void *context)
{
    c10::InferenceMode no_autograd;
    plan &made = *static_cast<plan *>(context);
    if (made.result.defined())
        (made.layer.backward ? made.x : made.y)
            .copy_(made.result.is_quantized() ? made.result.int_repr() : made.result);
}

} // namespace

const struct peer module_peer = {
    .name = "PyTorch",
    .version = [] { return TORCH_VERSION; },
    .indices = POOLC_INDICES_I64,
    .composes = true,
    .every_tap = true,
    .modes = {"in place", "allocating", "reduction"},
    .prepare = prepare,
    .run = run,
    .collect = collect,
    .release = [](void *context) { delete static_cast<plan *>(context); },
};
