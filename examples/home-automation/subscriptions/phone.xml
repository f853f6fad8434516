<?xml version="1.0" encoding="UTF-8"?>
<EventSubscriptionData xmlns="http://www.bea.com/infra/events/subscription">
  <eventSubscription>
    <!-- "tocsin listen" answers at this address. -->
    <endPoint name="phone">
      <url>http://127.0.0.1:9100/phone</url>
    </endPoint>
    <eventType>ColdReadings</eventType>
    <eventType>FurnaceRunning</eventType>
    <eventType>SomeoneArrived</eventType>
  </eventSubscription>
</EventSubscriptionData>
