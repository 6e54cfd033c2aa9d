//! Buffers, pools, virtual, managed and pinned memory, and the three switches.

use crate::program::{dry, dry_on, scenario};
use crate::support::{GIB, MIB};

#[test]
fn an_allocation_past_the_card_is_refused() {
    let ran = dry("memory too_much");
    ran.exits(1).verdict("out-of-memory").refused("cuMemAlloc", 2);
    assert_eq!(ran.number("/refusal/requested_bytes"), 6 * GIB);
    dry_on("--device rtx-4090", "memory too_much").exits(0).verdict("fits");
}

#[test]
fn bad_calls_get_the_drivers_error_and_take_nothing() {
    dry("memory bad_calls_take_nothing").verdict("fits");
}

#[test]
fn a_free_through_the_other_api_counts() {
    dry("memory free_through_the_other_api").verdict("fits");
}

#[test]
fn a_pool_keeps_memory_and_says_so() {
    dry("memory pool_retains").verdict("fits");
}

#[test]
fn a_pool_has_its_own_limit() {
    dry("memory pool_with_a_limit").verdict("recovered").refused("cuMemAllocAsync", 2);
}

#[test]
fn virtual_memory_is_charged_with_no_context() {
    dry("memory virtual_memory_needs_no_context")
        .verdict("out-of-memory")
        .refused("cuMemCreate", 2);
}

#[test]
fn virtual_memory_on_the_host_counts_as_pinned() {
    let ran = dry("memory virtual_memory_on_the_host");
    assert_eq!(ran.only_looked().number("/pinned_bytes"), 512 * MIB);
}

#[test]
fn virtual_memory_lives_while_it_is_held_or_mapped() {
    dry("memory virtual_memory_lives_while_held_or_mapped").verdict("fits");
}

#[test]
fn address_space_can_be_limited() {
    scenario("device: {like: rtx-5080, address_space: 48GiB}", "memory address_space_limit")
        .verdict("recovered")
        .refused("cuMemAddressReserve", 2);
}

#[test]
fn pinned_memory_can_be_limited() {
    scenario("device: {like: rtx-5080, pinned_limit: 1GiB}", "memory pinned_limit")
        .verdict("recovered")
        .refused("cuMemHostAlloc", 2);
}

#[test]
fn managed_memory_is_reported_and_not_charged() {
    let ran = dry("memory managed_is_not_charged");
    assert_eq!(ran.verdict("fits").number("/managed_bytes"), 20 * GIB);
}

#[test]
fn a_mipmapped_array_takes_every_level() {
    dry("memory mipmaps").verdict("fits");
}

#[test]
fn each_switch_changes_its_attribute_and_its_calls_alone() {
    let without =
        |switch| dry_on(&format!("--device h200 --without {switch}"), "memory capabilities");
    dry("memory capabilities").says("pools 1 0 0, managed 1 0, vmm 1 0 0 0");
    without("pools").says("pools 0 801 801, managed 1 0, vmm 1 0 0 0");
    without("managed").says("pools 1 0 0, managed 0 801, vmm 1 0 0 0");
    without("vmm").says("pools 1 0 0, managed 1 0, vmm 0 801 801 801");
}

#[test]
fn a_vgpu_refuses_pools_unless_the_program_looks_first() {
    let ran = dry_on("--device h100l-1-12c", "memory uses_a_pool");
    ran.verdict("unsupported").refused("cuMemAllocAsync", 801);
    assert_eq!(ran.number("/refusal/requested_bytes"), 5 * MIB);
    dry_on("--device h100l-1-12c", "memory looks_before_it_uses_a_pool").verdict("fits");
}

#[test]
fn a_stack_that_was_seen_before_is_not_taken_for_a_like_one() {
    for (last, way, other) in
        [(0, "by_one_way", "by_another_way"), (1, "by_another_way", "by_one_way")]
    {
        let stack = dry(&format!("memory two_ways {last}")).json["call_stack"].to_string();
        assert!(stack.contains(way) && !stack.contains(other), "{stack}");
    }
}
