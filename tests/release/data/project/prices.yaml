version: 1
as_of: 2026-12-01
prices:
  openai:Qwen/Qwen3-VL-8B-Instruct: {input: 0.5, output: 1}
  gemini:gemini-3.1-pro-preview:
    input: 2
    output: 12
    cached: 0.2
    flex: 0.5
    change: {from: 2027-06-01, input: 3, output: 15}
    long_prompt: {above: 200000, input: 4, output: 18}
