/* One hidden layer beside the adaptive rule's linear term. Part of hingeline.h. Lane k scores
 *
 *   f_k = w_k.x + b_k + v_k.h,   h = tanh(sum_j W_j u_j),   u_j = (x_j - centre_j) / scale_j,
 *
 * with the centres and scales of the linear term, so that W has no units. Input 0 is the constant 1
 * and input j + 1 is column j. kernels/layer_steps.h has the steps. */

typedef struct {
    double centre, scale; /* as last seen; the scale is 0 until the input has weights */
    double squares;       /* of its gradients, over all units */
    double decayed;       /* the first lane's weight when L2 last shrank its weights */
} hl_input;

typedef struct {
    int64_t n_units, stride; /* the stride is n_units, padded */
    double dropout;
    uint64_t seed;
    double first_size, input_step, output_step, input_ridge; /* see engine/hidden.py */
    hl_input *inputs;
    double *weights, *mean_weights;                  /* W: inputs x stride */
    double *outputs, *mean_outputs, *output_squares; /* v: lanes x stride */
} hl_layer;
