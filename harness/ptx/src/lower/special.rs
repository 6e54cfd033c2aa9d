//! Special registers. The engine treats each block as a cluster of its own.

use super::Lowering;
use crate::code::{LaunchConstant, Opcode, SharedName, SharedVariable, SpecialRegister};
use crate::ir::{ONES, Pair, Value, ZERO};

const WARPS_IN_MULTIPROCESSOR: u32 = 64;

impl Lowering<'_> {
    pub fn special_register(&mut self, name: &str) -> Option<Pair> {
        let name = name.strip_prefix('%')?;
        if let Some((name, axis)) = name.split_once('.') {
            let axis = ["x", "y", "z"].iter().position(|it| *it == axis)?;
            return Some([self.coordinate(name, axis as u8)?, ZERO]);
        }
        let build = &mut self.build;
        let clock = Opcode::Special(SpecialRegister::Nanoseconds);
        let word = match name {
            "clock64" | "globaltimer" => return Some(build.pair(clock, &[])),
            "clock" | "globaltimer_lo" => build.pair(clock, &[])[0],
            "clock_hi" | "globaltimer_hi" => build.pair(clock, &[])[1],
            "laneid" => build.constant(LaunchConstant::lane_number()),
            "warpid" => build.word(Opcode::Special(SpecialRegister::Warp), &[]),
            "nwarpid" => Value::Word(WARPS_IN_MULTIPROCESSOR),
            "smid" => build.word(Opcode::Special(SpecialRegister::Multiprocessor), &[]),
            "nsmid" => build.constant(LaunchConstant::Multiprocessors),
            "dynamic_smem_size" => build.constant(LaunchConstant::DynamicShared),
            "total_smem_size" | "aggr_smem_size" => build.constant(LaunchConstant::TotalShared),
            // `cooperative_groups/details/driver_abi.h` reads the workspace's address from these.
            "envreg1" => build.constant(LaunchConstant::Workspace { high: true }),
            "envreg2" => build.constant(LaunchConstant::Workspace { high: false }),
            "reserved_smem_offset_1" => {
                let name = SharedName::Reserved;
                build.function.needs.shared.push(SharedVariable { name, size: 1024, align: 16 });
                build.constant(LaunchConstant::Shared(name))
            }
            "is_explicit_cluster" | "cluster_ctarank" => ZERO,
            "cluster_nctarank" => Value::Word(1),
            _ => self.lane_mask(name.strip_prefix("lanemask_")?)?,
        };
        Some([word, ZERO])
    }

    fn coordinate(&mut self, name: &str, axis: u8) -> Option<Value> {
        Some(match name {
            "tid" => self.build.word(Opcode::Special(SpecialRegister::Thread(axis)), &[]),
            "ctaid" | "clusterid" => {
                self.build.word(Opcode::Special(SpecialRegister::Block(axis)), &[])
            }
            "ntid" => self.build.constant(LaunchConstant::BlockSize(axis)),
            "nctaid" | "nclusterid" => self.build.constant(LaunchConstant::GridSize(axis)),
            "cluster_ctaid" => ZERO,
            "cluster_nctaid" => Value::Word(1),
            _ => return None,
        })
    }

    fn lane_mask(&mut self, relation: &str) -> Option<Value> {
        let (in_lane_zero, inverted) = match relation {
            "eq" => (Value::Word(1), false),
            "ge" => (ONES, false),
            "gt" => (Value::Word(!1), false),
            "lt" => (ONES, true),
            "le" => (Value::Word(!1), true),
            _ => return None,
        };
        let lane = self.build.constant(LaunchConstant::lane_number());
        let mask = self.build.word(Opcode::ShiftLeft, &[in_lane_zero, lane]);
        Some(if inverted { self.build.not(mask) } else { mask })
    }
}
