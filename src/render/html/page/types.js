// The document that the page reads: the JSON report of docs/json.md, with what the C files above this folder add.
// This file is not embedded. To check the types: tsc --noEmit --strict --checkJs --target es2022 *.js

/**
 * @typedef {{function: string, file: ?string, line: ?number}} Frame
 * @typedef {{name: string, offset: number, size: ?number, share: number, samples: number,
 *     latency: ?string}} Field
 * @typedef {Frame & {share: number, samples: number, inside: ?string, module: string, offset: string,
 *     instruction: ?string}} Code
 * @typedef {{name: ?string, type: ?string, offset: number, size: number, samples: number, share: number,
 *     latency: ?string, flexible?: boolean, names?: string[]}} Segment
 *     A hole has no name. A run of cold fields has `names`.
 * @typedef {{name: string, size: number, segments: Segment[]}} Layout
 * @typedef {{points: number, by_breakpoint: boolean, peak: number, row_bytes: number,
 *     bands: {start: string, rows: number}[], rows: string[]}} HeatMap
 */

/**
 * @typedef {object} Summary What the rows of an object and of a group both show.
 * @property {number} kernel_share
 * @property {boolean} approximate
 * @property {boolean} scaled
 * @property {string} behaviour
 * @property {?string} latency
 * @property {?number} mean_latency
 * @property {?string} size
 * @property {?number} held_bytes
 * @property {?number} page_faults
 * @property {?number} repeated_page_faults
 * @property {?(Frame & {inside: ?string})} hottest
 */

/**
 * @typedef {object} Details What an object with a page of its own has.
 * @property {Frame[]} site
 * @property {Field[]} fields
 * @property {(Code & {behaviour: string})[]} code
 * @property {?Layout} layout
 * @property {?HeatMap} [heat] Null if too few addresses were seen; absent if it was left out.
 * @property {?string} module
 * @property {?number} tid
 * @property {number} samples
 * @property {?string} variable
 * @property {?string} owner
 * @property {boolean} scaled
 * @property {?string} source_line
 * @property {?string} variable_type
 * @property {?number} allocated_bytes
 * @property {?number} blocks
 * @property {?number} hot_bytes
 * @property {?string} speed
 * @property {string[]} keywords
 * @property {?string} pattern
 * @property {?number} stride
 * @property {?number} size_bytes
 * @property {?number} footprint_bytes
 * @property {number} cache_level
 * @property {?number} huge_page_share
 * @property {?number} hardware_samples
 * @property {Record<string, number>} level_shares
 * @property {?Record<string, number>} levels
 * @property {?number} tlb_misses
 * @property {?number} remote_share
 * @property {?number} imbalance
 * @property {?(Frame & {tid: number})} first_touch
 * @property {?{least: number, mean: number, most: number, most_in: number}} spread
 *
 * @typedef {{label: string, name: string, kind: string, type: ?string, share: number}} Outline
 * @typedef {Outline & Summary & Details} DataObject
 * @typedef {Outline & Partial<Summary & Details>} AnyObject
 * @typedef {Summary & {name: string, reason: string, share: number, count: number, objects: number[]}} Group
 * @typedef {Partial<DataObject> & {title: string, hash: ?string, kind: string, share: number, objects: number[],
 *     count?: number, reason?: string}} Item An object, or with `count` a group.
 */

/**
 * @typedef {{title: string, object: ?string, variable: ?string, objects: number[], verdict: string, ratio: ?number,
 *     interval: ?[number, number], runs: number, remedy: ?string, setting: ?string, reason: ?string, effect: ?string,
 *     peak_change_bytes: ?number}} Experiment
 * @typedef {{seconds: ?number, runs: number, stopped: ?string, experiments: Experiment[],
 *     together: ?Experiment, advice: string[], notes: string[]}} Tried
 * @typedef {{recorded: boolean, left_out: number, functions: string[], calls: [caller: number, name: number][],
 *     leaves: [call: number, object: ?number, part: string, share: number][]}} Stacks
 */

/**
 * @typedef {Frame & {pid: number, tid: number, thread: string, object: string, path: ?string, label: string,
 *     link: ?number, line_offset: number,
 *     size: ?number, write: boolean, atomic: boolean, samples: number, watchpoint_hits: number}} Access
 * @typedef {{verdict: string, share: number, address: string, meetings: number, hitm: ?number, threads: number,
 *     accesses: Access[], all_accesses: number}} ContendedLine
 * @typedef {{kind: string, object: ?string, link: ?number, of_group: boolean, share: number, evidence: string,
 *     remedy: string}} Advice
 * @typedef {{object: ?string, object_index: ?number}} ObjectReference
 * @typedef {Code & ObjectReference & {with_address: number, finding: string}} CodeRow
 * @typedef {ObjectReference & {pid: number, tid: number, name: string, share: number, samples: number,
 *     object_share: ?number}} Thread
 * @typedef {{path: ?string, rank: ?string, host: ?string, samples: number, user_seconds: ?number}} Input
 * @typedef {{path: string, lines?: Record<number, string>, unchecked?: ?string, missing?: string}} Source
 * @typedef {{kind: string, row: ?number, column: ?number, cha: ?number, cpu: ?number,
 *     traffic?: Record<string, Record<string, ?number>>, counts?: Record<string, ?number>}} Tile
 * @typedef {{id: number, rows: ?number, columns: ?number, mirroring: ?string, tiles: Tile[]}} Die
 * @typedef {{cpu: string, seconds: ?number, estimated: boolean, sockets: Die[], notes: string[]}} Mesh
 */

/**
 * @typedef {object} Profile
 * @property {string} version
 * @property {string} view
 * @property {string} method
 * @property {?string} hardware_method
 * @property {?number} hardware_samples
 * @property {?string} method_reason
 * @property {?string} command
 * @property {?string} cpu
 * @property {string} share_noun
 * @property {number} sampled_share The part of all CPU time that `samples.total` stands for.
 * @property {number} objects_share
 * @property {number} objects_kernel_share
 * @property {Record<string, number>} division
 * @property {?Record<string, ?number>} time
 * @property {boolean} time_estimated
 * @property {?number} cpu_seconds
 * @property {?number} page_faults
 * @property {?{event: ?string}} sampler
 * @property {?{slowdown: number}} overhead
 * @property {?boolean} memory_bound
 * @property {?string} memory_speed
 * @property {?{on: string, share: number}} focus
 * @property {(Frame & {time_share: number})[]} functions
 * @property {Group[]} groups
 * @property {Stacks} stacks
 * @property {?Tried} tried
 * @property {number} elapsed_seconds
 * @property {number} heat_seconds
 * @property {?number} user_seconds
 * @property {?number} system_seconds
 * @property {Record<string, number>} samples
 * @property {Record<string, number>} counts How many there are of what may have been cut.
 * @property {{line: number, l1: ?number, l2: ?number, l3: ?number}} caches
 * @property {DataObject[]} objects
 * @property {[label: string, kind: string, type: ?string, share: number][]} brief_objects
 * @property {ContendedLine[]} sharing
 * @property {{tids: number[], false_meetings: number, true_meetings: number}[]} thread_pairs
 * @property {Advice[]} advice
 * @property {(Frame & {share: number, candidates: string[], candidate_indices: number[]})[]} unknown_loads
 * @property {{id: number, cpu_list: string, memory_only: boolean, samples_by_home: ?Record<number, number>}[]} nodes
 * @property {Input[]} files
 * @property {string[]} notes
 * @property {string[]} warnings
 * @property {CodeRow[]} code
 * @property {Thread[]} threads
 * @property {(ObjectReference & {address: string, share: number, samples: number, writes: number, hitm: ?number,
 *     tid: ?number})[]} lines
 * @property {(ObjectReference & {level: string, share: number, weight_share: ?number, mean_latency: ?number})[]} levels
 * @property {{least_cycles: number, most_cycles: number, share: number, samples: number}[]} latencies
 * @property {(ObjectReference & {result: string, share: number, samples: number})[]} tlb
 * @property {{function: string, module: string, fetches: number, misses: number, tlb_misses: number,
 *     mean_latency: ?number}[]} fetches
 * @property {?number} uneven The object at which one rank has far more than the others.
 * @property {?Source[]} sources
 * @property {?Mesh} mesh
 */

/** @typedef {Node | string | null | undefined | false} Child */
