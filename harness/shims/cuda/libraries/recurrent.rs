//! cuDNN's recurrent layers.
//!
//! The weights' size follows from the manual's equations. The reserve is the one of
//! https://github.com/pytorch/pytorch/issues/2895: for each step, a layer keeps five values of each
//! hidden unit in an LSTM and six in a GRU, and one more for the layer above it.

use super::{Failure, RoutineCall, RoutineResult, compute, objects, product, read, write};

const LSTM: usize = 2;
const GRU: usize = 3;
const TRAINING: usize = 1;
const PACKED: usize = 1;

/// Assumed: a generator's state for each thread that a large card holds.
const DROPOUT_STATES: usize = 2 << 20;

struct Rnn {
    cell: usize,
    /// Whether the input's matrices have biases, and whether the recurrent ones have.
    has_bias: [bool; 2],
    directions: usize,
    data_type: usize,
    /// Zero if the first layer takes its input as it is.
    input: usize,
    hidden: usize,
    /// Less than `hidden` if each layer ends in a projection.
    output: usize,
    layers: usize,
}

pub fn choose(verb: &str) -> Option<fn(&RoutineCall) -> RoutineResult> {
    Some(match verb {
        "SetRNNDescriptor" => |call| describe(call, 0, call.values[1..].to_vec()),
        "SetRNNDataDescriptor" => set_steps,
        "GetRNNWeightSpaceSize" => |call| call.set(2, Rnn::of(call)?.weight_bytes()),
        "GetRNNWeightParams" => find_weights,
        "GetTensorNdDescriptor" => get_matrix,
        "GetRNNTempSpaceSizes" => state_spaces,
        "DropoutGetStatesSize" => |call| call.set(1, DROPOUT_STATES),
        "RestoreDropoutDescriptor" | "BuildRNNDynamic" | "RNNSetClip" => {
            |call| objects::check(call).map(|()| 0)
        }
        "RNNForward" | "RNNBackwardData" | "RNNBackwardWeights" => compute::skip,
        _ => return None,
    })
}

fn describe(call: &RoutineCall, position: usize, numbers: Vec<usize>) -> RoutineResult {
    objects::with(call, position, |object| object.numbers = numbers).map(|()| 0)
}

fn numbers(call: &RoutineCall, position: usize) -> Result<Vec<usize>, Failure> {
    objects::with(call, position, |object| object.numbers.clone())
}

/// Records the total number of steps in all the sequences.
fn set_steps(call: &RoutineCall) -> RoutineResult {
    let [_, _, layout, longest, batch, _, lengths, _] = call.values[..] else {
        return Err(Failure::BadValue);
    };
    let steps = match layout {
        // SAFETY: the program gives a length for each sequence.
        PACKED => unsafe { read(lengths, batch, 4) }?.iter().sum(),
        _ => product([longest, batch]),
    };
    describe(call, 0, vec![steps])
}

impl Rnn {
    /// Reads the network from the descriptor in the call's second argument.
    fn of(call: &RoutineCall) -> Result<Self, Failure> {
        let [_, cell, bias, both_ways, skips, data_type, _, _, input, hidden, output, layers, ..] =
            numbers(call, 1)?[..]
        else {
            return Err(Failure::BadValue);
        };
        Ok(Self {
            cell,
            has_bias: [matches!(bias, 1 | 2), matches!(bias, 2 | 3)],
            directions: both_ways + 1,
            data_type,
            input: if skips == 0 { input } else { 0 },
            hidden,
            output: if output == 0 { hidden } else { output },
            layers,
        })
    }

    fn element(&self) -> usize {
        match self.data_type {
            0 => 4,
            1 => 8,
            _ => 2,
        }
    }

    /// The gates, and the values that training keeps, for each hidden unit.
    fn gates_and_kept(&self) -> (usize, usize) {
        match self.cell {
            LSTM => (4, 5),
            GRU => (3, 6),
            _ => (1, 2),
        }
    }

    /// The rows and columns of each matrix of one direction of a layer, and then of each one's
    /// bias.
    fn shapes(&self, pseudo_layer: usize) -> [Vec<[usize; 2]>; 2] {
        let (gates, is_first) = (self.gates_and_kept().0, pseudo_layer < self.directions);
        let input = if is_first { self.input } else { self.output * self.directions };
        let each =
            |columns: [usize; 2]| columns.map(|width| vec![[self.hidden, width]; gates]).concat();
        let (mut matrices, biases) =
            (each([input, self.output]), each(self.has_bias.map(usize::from)));
        if self.output < self.hidden {
            matrices.push([self.output, self.hidden]);
        }
        [matrices, biases]
    }

    fn bytes(&self, shapes: &[[usize; 2]]) -> usize {
        shapes.iter().map(|&[rows, columns]| product([rows, columns, self.element()])).sum()
    }

    fn bytes_before(&self, pseudo_layer: usize) -> usize {
        (0..pseudo_layer).map(|layer| self.bytes(&self.shapes(layer).concat())).sum()
    }

    fn weight_bytes(&self) -> usize {
        self.bytes_before(self.layers * self.directions)
    }
}

fn find_weights(call: &RoutineCall) -> RoutineResult {
    let [_, _, layer, _, space, which, ..] = call.values[..] else { return Err(Failure::BadValue) };
    let network = Rnn::of(call)?;
    let mut start = space + network.bytes_before(layer);
    for (shapes, descriptor) in network.shapes(layer).iter().zip([6, 8]) {
        let shape = shapes.get(which).filter(|shape| shape[1] > 0);
        let address = shape.map_or(0, |_| start + network.bytes(&shapes[..which]));
        let sides = shape.map(|&[rows, columns]| vec![1, rows, columns]).unwrap_or_default();
        // The caller may want neither the descriptor nor the address.
        let _ = describe(call, descriptor, [vec![network.data_type], sides].concat());
        let _ = call.set(descriptor + 1, address);
        start += network.bytes(shapes);
    }
    Ok(0)
}

/// Serves only a descriptor that `find_weights` has filled in.
fn get_matrix(call: &RoutineCall) -> RoutineResult {
    let described = numbers(call, 0)?;
    let (&data_type, sides) = described.split_first().ok_or(Failure::Lacking)?;
    call.set(2, data_type)?;
    call.set(3, sides.len())?;
    for (at, &side) in sides.iter().enumerate().take(call.values[1]) {
        let stride = product(sides[at + 1..].iter().copied());
        // SAFETY: both arrays have room for the dimensions that the program asked for.
        unsafe {
            write(call.values[4] + 4 * at, &(side as u32).to_le_bytes())?;
            write(call.values[5] + 4 * at, &(stride as u32).to_le_bytes())?;
        }
    }
    Ok(0)
}

/// The workspace is assumed: one layer's gates at every step, and a copy of the weights. Old
/// versions took little more than the weights.
fn state_spaces(call: &RoutineCall) -> RoutineResult {
    let (network, steps) = (Rnn::of(call)?, *numbers(call, 3)?.first().ok_or(Failure::BadValue)?);
    let (gates, kept) = network.gates_and_kept();
    let unit = product([steps, network.hidden, network.directions, network.element()]);
    let reserve = product([unit, (network.layers * (kept + 1)).saturating_sub(1)]);
    let (weights, is_training) = (network.weight_bytes(), call.values[2] == TRAINING);
    let size = gates * unit + weights;
    let _ = call.set(4, call.workspace([weights, size, size + reserve]));
    call.set(5, if is_training { reserve } else { 0 }).or(Ok(0))
}
