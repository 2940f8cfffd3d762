// The video, stepped by the frames' own timestamps.

import { $ } from "./view.js";

const SPEEDS = [1, 0.5, 0.25, 2];
const video = $("video");
let times = [];
let wantedFrame = null;

export function load(item) {
  times = item?.times ?? [];
  wantedFrame = null;
  $("unplayable").hidden = Boolean(item?.video || item?.waiting);
  $("waiting").hidden = !item?.waiting;
  $("scrubber").max = Math.max(0, times.length - 1);
  if (item?.video) {
    video.src = item.video;
    play();
  } else {
    video.removeAttribute("src");
    video.load();
  }
  draw();
}

export function failed() {
  return video.error !== null;
}

export function togglePlay() {
  if (video.paused) play();
  else video.pause();
}

export function step(frames) {
  seek(currentFrame() + frames);
}

export function nextSpeed() {
  const speed = SPEEDS[(SPEEDS.indexOf(video.playbackRate) + 1) % SPEEDS.length];
  video.playbackRate = video.defaultPlaybackRate = speed;
  $("speed").textContent = `${speed}×`;
}

function play() {
  // It rejects when the next video interrupts it, or autoplay is off. The button shows the state.
  video.play().catch(draw);
}

function seek(frame) {
  if (!times.length) return;
  wantedFrame = Math.min(Math.max(frame, 0), times.length - 1);
  video.pause();
  startSeek();
  draw();
}

// One at a time: a seek that interrupts another can freeze Chromium's picture for good.
function startSeek() {
  if (wantedFrame === null || video.seeking) return;
  // Just inside the frame: at its very edge, rounding can show the one before.
  video.currentTime = times[wantedFrame] + 0.002;
  wantedFrame = null;
}

function currentFrame() {
  return wantedFrame ?? Math.max(0, times.findLastIndex((time) => time <= video.currentTime));
}

function draw() {
  const frame = currentFrame();
  $("play").textContent = video.paused ? "Play" : "Pause";
  $("scrubber").value = frame;
  $("clock").textContent = times.length ? `${times[frame].toFixed(2)} s · frame ${frame + 1}/${times.length}` : "";
}

for (const name of ["play", "pause", "timeupdate"]) video.addEventListener(name, draw);
video.addEventListener("seeked", startSeek);
video.addEventListener("click", togglePlay);
$("play").addEventListener("click", togglePlay);
$("step-back").addEventListener("click", () => step(-1));
$("step-on").addEventListener("click", () => step(1));
$("speed").addEventListener("click", nextSpeed);
$("scrubber").addEventListener("input", (event) => seek(Number(event.target.value)));
