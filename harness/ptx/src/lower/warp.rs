//! Instructions that synchronise threads: barriers and warp-wide instructions.

use super::bits::logic_opcode;
use super::integer::extreme_opcode;
use super::{LowerResult, Lowering, require};
use crate::code::Opcode::{self, *};
use crate::code::{CollectiveOp, LaunchConstant, SiteAction, SpecialRegister};
use crate::ir::{Value, ZERO};
use crate::parse::Type;

impl Lowering<'_> {
    fn collective(&mut self, kind: CollectiveOp, sources: &[Value], results: usize) -> Vec<Value> {
        self.build.site(SiteAction::Collective(kind), sources.to_vec(), results)
    }

    /// The member mask. The old forms without `.sync` use whichever lanes are active.
    fn members(&mut self, index: usize) -> LowerResult<Value> {
        match self.take("sync") {
            true => self.word(index, Type::U32),
            false => Ok(self.build.word(Opcode::Special(SpecialRegister::ActiveMask), &[])),
        }
    }

    pub fn active_mask(&mut self) -> LowerResult {
        let mask = self.build.word(Opcode::Special(SpecialRegister::ActiveMask), &[]);
        self.set(&[mask])
    }

    pub fn barrier(&mut self) -> LowerResult {
        if self.take("warp") {
            let members = self.members(0)?;
            self.collective(CollectiveOp::Synchronise, &[members], 0);
            return Ok(());
        }
        self.take("aligned");
        if self.take("cluster") {
            // The cluster is just this block. So `arrive` can do nothing, if `wait` is a full
            // barrier.
            self.ordering()?;
            if self.need_any(&["arrive", "wait"])? == "wait" {
                self.build.site(SiteAction::Barrier { waits: true }, vec![ZERO; 3], 0);
            }
            return Ok(());
        }
        self.take("cta");
        let operation = self.need_any(&["sync", "arrive", "red"])?;
        let reduces = operation == "red";
        let at = usize::from(reduces);
        let has_count = self.has_operand(2 * at + 1);
        let count = if has_count { self.word(at + 1, Type::U32)? } else { ZERO };
        let last = at + 1 + usize::from(has_count);
        let predicate = if reduces { self.word(last, Type::PREDICATE)? } else { ZERO };
        let sources = vec![self.word(at, Type::U32)?, count, predicate];
        let counts =
            self.build.site(SiteAction::Barrier { waits: operation != "arrive" }, sources, 2 * at);
        if !reduces {
            return Ok(());
        }
        let result = match self.need_any(&["popc", "and", "or"])? {
            "popc" => counts[0],
            "and" => self.build.word(Equal, &[counts[1], ZERO]),
            _ => self.build.word(Less, &[ZERO, counts[0]]),
        };
        self.set(&[result])
    }

    pub fn shuffle(&mut self) -> LowerResult {
        let mode = self.need_any(&["up", "down", "bfly", "idx"])?;
        let (value, b, c) =
            (self.word(1, Type::U32)?, self.word(2, Type::U32)?, self.word(3, Type::U32)?);
        let (members, [destination, predicate]) = (self.members(4)?, self.destinations()?);
        let build = &mut self.build;
        let (lane, b, segment) = (
            build.constant(LaunchConstant::lane_number()),
            build.and(b, 31),
            build.shift_right(c, 8),
        );
        let segment = build.and(segment, 31);
        let within = build.word(Xor, &[segment, Value::Word(31)]);
        let first = build.word(And, &[lane, segment]);
        let clamp = build.word(And, &[c, within]);
        let bound = build.word(Or, &[first, clamp]);
        let source = match mode {
            "up" => build.word(Subtract, &[lane, b]),
            "down" => build.word(Add, &[lane, b]),
            "bfly" => build.word(Xor, &[lane, b]),
            _ => {
                let index = build.word(And, &[b, within]);
                build.word(Or, &[first, index])
            }
        };
        let order = if mode == "up" { [source, bound] } else { [bound, source] };
        let is_outside = build.word(LessSigned, &order);
        let source = build.select(is_outside, lane, source);
        let is_inside = build.not(is_outside);
        self.write(predicate, &[is_inside])?;
        let result = self.collective(CollectiveOp::Shuffle, &[members, value, source], 1);
        self.write(destination, &result)
    }

    pub fn vote(&mut self) -> LowerResult {
        let mode = self.need_any(&["ballot", "all", "any", "uni"])?;
        let sources = [self.members(2)?, self.word(1, Type::PREDICATE)?];
        let sides = self.collective(
            CollectiveOp::Ballot,
            &sources,
            if matches!(mode, "all" | "uni") { 2 } else { 1 },
        );
        let result = match mode {
            "ballot" => sides[0],
            "all" => self.build.word(Equal, &[sides[1], ZERO]),
            "any" => self.build.word(Less, &[ZERO, sides[0]]),
            _ => {
                let smaller = self.build.word(Min, &sides);
                self.build.word(Equal, &[smaller, ZERO])
            }
        };
        self.set(&[result])
    }

    pub fn match_lanes(&mut self) -> LowerResult {
        let (mode, [low, high]) =
            (self.need_any(&["any", "all"])?, self.pair(1, self.integer_type()?)?);
        let members = self.members(2)?;
        let masks = self.collective(CollectiveOp::Match, &[members, low, high], 2);
        if mode == "any" {
            return self.set(&masks[..1]);
        }
        let all_match = self.build.word(Equal, &masks);
        let mask = self.build.word(And, &[masks[1], all_match]);
        let [destination, predicate] = self.destinations()?;
        self.write(destination, &[mask])?;
        self.write(predicate, &[all_match])
    }

    pub fn reduce(&mut self) -> LowerResult {
        let ty = self.integer_type()?;
        require(ty.bits == 32)?;
        let opcode = match self.need_any(&["add", "min", "max", "and", "or", "xor"])? {
            "add" => Add,
            extreme @ ("min" | "max") => extreme_opcode(extreme == "min", ty),
            logic => logic_opcode(logic),
        };
        let sources = [self.members(2)?, self.word(1, ty)?];
        let result = self.collective(CollectiveOp::Reduce(opcode), &sources, 1);
        self.set(&result)
    }

    pub fn elect(&mut self) -> LowerResult {
        let (members, lane) =
            (self.members(1)?, self.build.constant(LaunchConstant::lane_number()));
        let leader = self.collective(CollectiveOp::Reduce(Min), &[members, lane], 1);
        let is_leader = self.build.word(Equal, &[leader[0], lane]);
        let [destination, predicate] = self.destinations()?;
        self.write(destination, &leader)?;
        self.write(predicate, &[is_leader])
    }
}
